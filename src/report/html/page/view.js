// What the timeline shows, and the ways to change that.

const LABEL_WIDTH = 150;
const NARROWEST_NS = 100;

const scroller = byId('scroller');
const whole = {
    from: timeline.from_ns,
    to: Math.max(timeline.to_ns, timeline.from_ns + 1000)
};
const view = {
    ...whole,
    width: 1, // Of the canvas, with the labels.
    selected: null,
    matches: null, // A set of spans, while there is a search.
    band: null,    // The times between which the pointer is being dragged, to zoom.
};

const nsPerPixel = () => (view.to - view.from) / Math.max(1, view.width - LABEL_WIDTH);
const xAt = ns => LABEL_WIDTH + (ns - view.from) / nsPerPixel();
const timeAt = x => view.from + (x - LABEL_WIDTH) * nsPerPixel();
const topOf = row => row.top - scroller.scrollTop;

function show(from, to)
{
    const length = clamp(to - from, NARROWEST_NS, whole.to - whole.from);
    view.from = clamp((from + to - length) / 2, whole.from, whole.to - length);
    view.to = view.from + length;
    repaint();
}

function pan(ns)
{
    show(view.from + ns, view.to + ns);
}

function zoom(factor, around = (view.from + view.to) / 2)
{
    factor = Math.max(factor, NARROWEST_NS / (view.to - view.from));
    show(around + (view.from - around) * factor, around + (view.to - around) * factor);
}

// From the GPUs' first work to their last, since a run often begins with seconds of nothing.
function showWork()
{
    const gpus = summary.gpus.filter(gpu => gpu.first_ns !== null);
    const from = Math.min(...gpus.map(gpu => gpu.first_ns));
    const to = Math.max(...gpus.map(gpu => gpu.last_ns));
    if (gpus.length)
        show(from - (to - from) / 20, to + (to - from) / 50);
    else
        show(whole.from, whole.to);
}

function scrollToRow(row)
{
    const lowest = row.top + row.height - scroller.clientHeight;
    scroller.scrollTop = clamp(scroller.scrollTop, lowest, row.top - AXIS_HEIGHT);
}

function select(span)
{
    view.selected = span;
    byId('selection').replaceChildren(...span ? describeSelection(span) : []);
    repaint();
}

// Selects it, and moves no further than is needed to see it.
function reveal(span)
{
    select(span);
    scrollToRow(span.row);
    if (span.end < view.from || span.start > view.to)
        pan(span.start - (view.from + view.to) / 2);
}

// Where an operation began to wait for this cause, or else to wait at all.
function startOfWait(span, cause)
{
    const index = span.parts?.findIndex(part => part.cause.name === cause) ?? -1;
    return index < 0 ? span.partner?.start ?? span.start
                     : span.start - sumOf(span.parts.slice(index));
}

// Selects it, and shows it with its wait and its neighbours.
function goTo(span, cause)
{
    const start = isOperation(span) ? Math.min(span.start, startOfWait(span, cause)) : span.start;
    const margin = Math.max((span.end - start) * 0.75, 20000);
    show(start - margin, span.end + margin);
    const heading = rows.findLast(row => row.type === 'heading' && row.index < span.row.index);
    scroller.scrollTop = heading.top - AXIS_HEIGHT;
    if (span.partner)
        scrollToRow(span.partner.row);
    reveal(span);
    byId('timeline').scrollIntoView({block: 'nearest'});
}
