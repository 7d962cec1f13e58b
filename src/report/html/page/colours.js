// colours.css has the colours, for both the canvas and the rest of the page.

const KERNEL_COLOURS = 6;
const resolvedColours = new Map();

const variableOf = key => causes.some(cause => cause.name === key) ? `--cause-${key}` : `--${key}`;
const cssColour = key => `var(${variableOf(key)}, var(--muted))`;

// `key` is a cause, or the name of another colour.
function colour(key)
{
    if (!resolvedColours.has(key))
        resolvedColours.set(key, getComputedStyle(document.body).getPropertyValue(variableOf(key)));
    return resolvedColours.get(key);
}

function colourKeyOf(span)
{
    if (span.kind !== KERNEL)
        return [
            'call', , 'communication', 'copy', 'copy', 'dispatch', 'range', 'text', 'unfinished'
        ][span.kind];
    const hash = text => [...text].reduce((sum, each) => sum * 31 + each.charCodeAt(0) >>> 0, 0);
    return span.name.colour ??= `kernel-${hash(span.name.brief) % KERNEL_COLOURS}`;
}

function swatch(key, text, title = '')
{
    const mark = element('i', {className: 'swatch'});
    mark.style.background = cssColour(key);
    return element('span', {title}, mark, text);
}
