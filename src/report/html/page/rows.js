// Arranges the lanes as rows: each GPU with the threads that feed it, and then its streams.

const AXIS_HEIGHT = 22;
const ROW_HEIGHTS = {
    heading: 22,
    ranges: 18,
    thread: 30,
    use: 30,
    queue: 38,
    stream: 30,
    joins: 18
};
const MOST_RANGE_LEVELS = 12;
const MOST_LANES_ABOVE_GPU = 8; // With more, its own rows come first, to stay in sight.

const rows = [];
const rowsHeight = () => rows.length ? rows.at(-1).top + rows.at(-1).height : AXIS_HEIGHT;

function addRow(type, lane, label, rowSpans = [], series = new Map())
{
    rowSpans.sort((a, b) => a.start - b.start || b.end - a.end);
    let latest = -Infinity;
    const row = {
        type,
        lane,
        label,
        series,
        spans: rowSpans,
        index: rows.length,
        top: rowsHeight(),
        height: ROW_HEIGHTS[type],
        inFull: stretchesInFull(lane?.process ?? null),
        overviewed: [], // The stretches that were last painted from the series.
        reach: rowSpans.map(span => latest = Math.max(latest, span.end)),
    };
    for (const span of rowSpans)
        if (span.lane === lane)
            span.row = row;
    rows.push(row);
    return row;
}

// The indices between which lie all of the row's spans that touch this time.
function spansTouching(row, from, to)
{
    return [
        firstIndex(row.spans.length, index => row.reach[index] >= from),
        firstIndex(row.spans.length, index => row.spans[index].start > to),
    ];
}

function laneName(lane)
{
    const noun = {thread: 'Thread', stream: 'Stream', gpu: 'GPU'}[lane.kind];
    if (lane.overflow)
        return `All further ${noun}s`;
    if (lane.id === null)
        return lane.kind === 'thread' ? 'Any thread' : 'Unknown stream';
    const label = lane.label && visible(lane.label);
    return !label ? `${noun} ${lane.id}`
           : lane.kind === 'gpu' ? `GPU ${lane.id}: ${label}`
                                 : `${label} (${noun.toLowerCase()} ${lane.id})`;
}

const processName = ({
    pid,
    rank
}) => [rank !== null && `rank ${rank}`, pid !== null && `pid ${pid}`].filter(Boolean).join(', ');

function addRangeRows(lane, remarks)
{
    const levels = [];
    for (const span of remarks.sort((a, b) => a.start - b.start || b.end - a.end)) {
        let level = levels.findIndex(each => each.at(-1).end <= span.start);
        if (level < 0)
            level = Math.min(levels.length, MOST_RANGE_LEVELS - 1);
        (levels[level] ??= []).push(span);
    }
    const title = lane.id === null ? 'Ranges' : `Ranges of ${lane.id}`;
    levels.forEach((level, depth) => addRow('ranges', lane, depth ? '' : title, level));
}

function addThreadRows(lane)
{
    const isRemark = span => span.kind === RANGE || span.kind === MARK;
    const calls = lane.spans.filter(span => !isRemark(span));
    addRangeRows(lane, lane.spans.filter(isRemark));
    if (calls.length || lane.series.size)
        addRow('thread', lane, laneName(lane), calls, lane.series);
}

function addGpuRows(gpu, streams)
{
    const operations = streams.flatMap(stream => stream.spans.filter(isOperation));
    const shares = new Map([...gpu.series].filter(([key]) => key !== 'queue'));
    const use = addRow('use', gpu, 'GPU busy or idle', gpu.spans.concat(operations), shares);
    if (new Set(streams.map(stream => stream.process)).size === 1)
        use.inFull = stretchesInFull(streams[0].process);
    const queue = addRow('queue', gpu, 'Queue depth');
    queue.means = gpu.series.get('queue') ?? [];
    if (timeline.thinned)
        return;
    const pending = operations.filter(span => span.partner && span.partner.start < span.start);
    queue.entries = Float64Array.from(pending, span => span.partner.start).sort();
    queue.exits = Float64Array.from(pending, span => span.start).sort();
}

function addGroup(gpu, members)
{
    const owners = [...new Set(members.map(processName))];
    const owner = owners.length > 1 ? `${owners.length} processes` : owners[0];
    const streams = members.filter(lane => lane.kind === 'stream');
    addRow('heading', gpu, [gpu ? laneName(gpu) : 'Host', owner].filter(Boolean).join(' · '));
    const isCrowded = members.length > MOST_LANES_ABOVE_GPU;
    if (gpu && isCrowded)
        addGpuRows(gpu, streams);
    members.filter(lane => lane.kind === 'thread').forEach(addThreadRows);
    if (streams.length)
        addRow('joins', null, '');
    for (const lane of streams)
        addRow('stream', lane, laneName(lane), lane.spans, lane.series);
    if (gpu && !isCrowded)
        addGpuRows(gpu, streams);
}

function arrangeRows()
{
    for (const lane of lanes)
        lane.spans = [];
    for (const span of spans)
        span.lane.spans.push(span);

    const gpus = lanes.filter(lane => lane.kind === 'gpu').sort((a, b) => a.id - b.id);
    const groups = new Map([...gpus, null].map(gpu => [gpu, []]));
    const gpuOfProcess = new Map(lanes.filter(lane => lane.gpu !== null)
                                     .reverse()
                                     .map(lane => [lane.process, lanes[lane.gpu]]));
    const used = lanes.filter(lane => lane.kind !== 'gpu' && lane.spans.length + lane.series.size);
    for (const lane of used.sort((a, b) => a.process - b.process || a.id - b.id))
        groups.get(lanes[lane.gpu] ?? gpuOfProcess.get(lane.process) ?? null).push(lane);
    for (const [gpu, members] of groups)
        if (gpu || members.length)
            addGroup(gpu, members);
}
