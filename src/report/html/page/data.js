// Reads what timeline_json.c and the views wrote.

function section(id)
{
    const script = byId(`${id}-data`);
    return script && JSON.parse(script.textContent);
}

const [CALL, KERNEL, COMMUNICATION, COPY, MEMSET, GAP, RANGE, MARK, UNFINISHED] = Array(9).keys();
const isOperation = span => span.kind >= KERNEL && span.kind <= MEMSET;

const summary = section('summary');
const timeline = section('timeline');
const {lanes, causes} = timeline;
const SERIES = [...causes.map(cause => cause.name), 'busy', 'communication', 'copy', 'queue'];

const names = new Map(section('names').names.map(
    ({id, name, name_full}) => [id, {brief: visible(name), full: visible(name_full ?? name)}]));

function nameOf(kind, id)
{
    const plain = text => ({brief: text, full: text});
    const directions = [
        '', ' to the GPU', ' from the GPU', ' within the GPU', ' within the host', ' between GPUs'
    ];
    if (kind === COPY)
        return plain('Copy' + (directions[id] ?? ''));
    if (kind === MEMSET || kind === GAP)
        return plain(kind === GAP ? 'Idle' : 'Memset');
    const name = names.get(id) ?? plain('(no name)');
    return kind === RANGE || kind === MARK ? plain(name.full) : name;
}

const spans = [];

function readSpans()
{
    const namesByKind = Array.from({length: UNFINISHED + 1}, () => new Map());
    const spansByStart = lanes.map(() => new Map());

    // A span can come again as a place, and as the partner of others.
    function spanAt(row, at, origin, correlation, isRepeat)
    {
        const kind = row[at], lane = row[at + 1], id = row[at + 2];
        const start = origin + row[at + 3], end = start + row[at + 4];
        let name = namesByKind[kind].get(id);
        if (!name)
            namesByKind[kind].set(id, name = nameOf(kind, id));
        const sameStart = spansByStart[lane].get(start);
        for (let twin = sameStart, tries = 8; twin && tries--; twin = twin.sameStart)
            if (twin.end === end && twin.name === name && twin.correlation === correlation &&
                (isRepeat || !twin.isListed))
                return twin;
        const span = {
            kind,
            lane: lanes[lane],
            name,
            start,
            end,
            correlation,
            sameStart,
            bytes: -1,
            depth: 0,
            parts: null,
            partner: null,
            row: null,
            isListed: false,
        };
        spansByStart[lane].set(start, span);
        spans.push(span);
        return span;
    }

    const placeCount =
        [...timeline.findings, ...timeline.places].filter(place => place.span !== null).length;
    let previous = 0;
    return section('spans').slice(0, -1).map((row, index) => {
        const span = spanAt(row, 0, previous, row[5], index < placeCount);
        const partnerAt = 9 + 2 * row[8];
        previous = span.start;
        span.isListed = index >= placeCount;
        span.bytes = row[6];
        span.depth = row[7];
        span.parts = [];
        for (let at = 9; at < partnerAt; at += 2)
            span.parts.push({cause: causes[row[at]], ns: row[at + 1]});
        if (row.length > partnerAt) {
            span.partner = spanAt(row, partnerAt, span.start, span.correlation, true);
            if (span.kind !== GAP)
                span.partner.partner ??= span;
        }
        return span;
    });
}

const written = readSpans();
const placeOf = ({span}) => written[span] ?? null;

const lengthOf = span => span.end - span.start;
const sumOf = parts => parts.reduce((sum, part) => sum + part.ns, 0);
const mainPart = span => span.parts?.reduce((a, b) => a && a.ns >= b.ns ? a : b, null);

// The stretches in which none of a process's spans is left out; with no process, of any one's.
function stretchesInFull(process)
{
    if (!timeline.thinned)
        return [[-Infinity, Infinity]];
    const isTaken = each =>
        each.from_ns < timeline.horizon_ns &&
        (process === undefined || each.process === null || each.process === process);
    const windows = timeline.windows.filter(isTaken).map(each => [each.from_ns, each.to_ns]);
    const last =
        windows.at(-1)?.[1] >= timeline.horizon_ns ? windows.pop()[0] : timeline.horizon_ns;
    return [...windows.map(([from, to]) => [from, Math.min(to, last)]), [last, Infinity]];
}

// Each lane's series hold their mean in each bin.
for (const lane of lanes)
    lane.series = new Map();
for (const row of section('series').slice(0, -1)) {
    const means = new Float32Array(row.slice(2));
    for (let bin = 0; bin < means.length; bin++)
        means[bin] /= 1000;
    lanes[row[0]].series.set(SERIES[row[1]], means);
}

const binAt = ns => Math.floor((ns - timeline.from_ns) / timeline.bin_ns);
const binStart = bin => timeline.from_ns + bin * timeline.bin_ns;
