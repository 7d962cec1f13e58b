// Numbers and names as people read them.

const TIME_UNITS = [[1e9, 's'], [1e6, 'ms'], [1e3, 'µs'], [1, 'ns']];
const BYTE_UNITS = [[1e12, 'TB'], [1e9, 'GB'], [1e6, 'MB'], [1e3, 'kB'], [1, 'B']];

const unitFor = (value, units) =>
    units.find(([size]) => Math.abs(value) >= size * 0.9995) ?? units.at(-1);

function inUnits(value, units)
{
    const [size, unit] = unitFor(value, units), scaled = Math.abs(value / size);
    const decimals = size === 1 || scaled >= 99.95 ? 0 : scaled >= 9.995 ? 1 : 2;
    return `${(value / size).toFixed(decimals)} ${unit}`;
}

const duration = ns => inUnits(ns, TIME_UNITS);
const bytes = value => inUnits(value, BYTE_UNITS);
const count = new Intl.NumberFormat('en-US', {maximumFractionDigits: 1}).format;

// With enough digits to tell apart times that are `step` ns apart.
function instant(ns, step = 1000, largest = ns)
{
    const [size, unit] = unitFor(largest, TIME_UNITS);
    return `${(ns / size).toFixed(clamp(Math.ceil(Math.log10(size / step) - 1e-9), 0, 9))} ${unit}`;
}

function percent(share)
{
    const needsDecimal = share > 0 && share < 1 && (share < 0.0995 || share >= 0.99);
    return `${needsDecimal ? clamp(share * 100, 0.1, 99.9).toFixed(1) : Math.round(share * 100)}%`;
}

// Spells out control characters, and those that would turn the text around them.
function visible(text)
{
    return text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
                        found => '\\u' + found.charCodeAt(0).toString(16).padStart(4, '0'));
}
