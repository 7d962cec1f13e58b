// Paints a row's spans, and the joins between calls and their work.

const ROW_PADDING = 4;
const LEAST_PIXELS_A_SPAN = 1.5;
const COARSE_PIXELS_A_BIN = 6;
const MOST_JOINS = 250;

const paddingOf = row => row.type === 'ranges' ? 1 : ROW_PADDING;

// The parts in their order. A span knows their lengths, and not where each one lay.
function paintParts(parts, from, top, height)
{
    for (const {cause, ns} of parts ?? []) {
        if (ns > 0)
            fillTime(cause.name, from, from += ns, top, height);
    }
}

function paintSpan(row, span, top, height)
{
    const isBusy = row.type === 'use' && span.kind !== GAP;
    const key = isBusy && span.kind === KERNEL ? 'busy' : colourKeyOf(span);
    const left = Math.max(xAt(span.start), LABEL_WIDTH), width = nearX(span.end) - left;
    const inset = row.type === 'use' && !isBusy ? height / 5 : 0;
    const main = span.kind === CALL || span.kind === GAP ? mainPart(span) : null;
    if (inset && width > 2)
        fillTime('card', span.start, span.end, top, height); // Over the overview.
    pen.globalAlpha = view.matches && !view.matches.has(span) ? 0.2 : 1;
    fillTime(main?.cause.name ?? key, span.start, span.end, top + inset, height - 2 * inset,
             row.type === 'use'   ? 0
             : span.kind === MARK ? 2
                                  : 0.7);
    if (main && width > 2) {
        const ordinary = span.kind === CALL ? lengthOf(span) - sumOf(span.parts) : 0;
        if (ordinary > 0)
            fillTime(key, span.start, span.start + ordinary, top, height);
        paintParts(span.parts, span.start + ordinary, top + inset, height - 2 * inset);
    }
    if (width > 5 && !isBusy) {
        pen.fillStyle = colour('card');
        pen.fillRect(left + width - 1, top, 1, height);
    }
    if (width > 30 && !isBusy) {
        const text = span.kind === GAP ? `idle: ${main?.cause.name}`
                     : main ? `${span.name.brief}: ${main.cause.name}`
                            : span.name.brief;
        fillText(span.kind === RANGE ? 'text' : 'ink', text, left + 4, top + height / 2 + 0.5,
                 width - 8);
    }
    pen.globalAlpha = 1;
}

// Those of the stretches in view that are kept in full, and wide enough to read.
function stretchesToRead(row)
{
    return row.inFull.map(([from, to]) => [Math.max(from, view.from), Math.min(to, view.to)])
        .filter(([from, to]) => to - from > 8 * nsPerPixel());
}

function stretchesBetween(stretches)
{
    const edges = [view.from, ...stretches.flat(), view.to];
    return Array.from({length: stretches.length + 1}, (_, at) => edges.slice(2 * at, 2 * at + 2))
        .filter(([from, to]) => to > from);
}

// Spans where they can be told apart; elsewhere the overview, under the spans that stand out.
function paintSpanRow(row, top, height)
{
    const isCoarse = timeline.bin_ns > COARSE_PIXELS_A_BIN * nsPerPixel();
    const isSparse = ([from, to]) => {
        const [first, end] = spansTouching(row, from, to);
        const nsPerSpan = (to - from) / (end - first);
        return nsPerSpan > LEAST_PIXELS_A_SPAN * nsPerPixel() || isCoarse;
    };
    const sparse = stretchesToRead(row).filter(isSparse);
    row.overviewed = stretchesBetween(sparse);
    within(row.overviewed, () => {
        pen.globalAlpha = view.matches ? 0.2 : isCoarse ? 0.5 : 1;
        paintStack(pen, viewColumns(), row.series, top, height);
    });

    const [first, end] = spansTouching(row, view.from, view.to);
    const leastNs = row.series.size ? 3 * nsPerPixel() : 0;
    let paintedUntil = -Infinity;
    for (let index = first; index < end; index++) {
        const span = row.spans[index];
        const isHidden =
            row.type !== 'use' && span.start < paintedUntil && lengthOf(span) < nsPerPixel() / 4;
        if (span.end < view.from || isHidden)
            continue;
        if (lengthOf(span) >= leastNs || view.matches?.has(span) ||
            sparse.some(([from, to]) => span.end >= from && span.start <= to)) {
            paintSpan(row, span, top, height);
            paintedUntil = span.start + nsPerPixel() / 4;
        }
    }
}

// From a call to the start of its work, in the colour of what that mostly waited for.
function paintJoin(operation, width)
{
    const call = operation.partner, key = mainPart(operation)?.cause.name ?? 'call';
    const isDownward = call.row.top < operation.row.top;
    const edge = (row, isLower) => topOf(row) + (isLower ? row.height - ROW_PADDING : ROW_PADDING);
    const far = x => clamp(x, -1e5, 1e5);
    const [x0, y0] = [far(xAt(call.start)), edge(call.row, isDownward)];
    const [x1, y1] = [far(xAt(operation.start)), edge(operation.row, !isDownward)];
    paintedColours.add(key);
    pen.strokeStyle = colour(width > 1 ? 'text' : key === 'dispatch' ? 'call' : key);
    pen.lineWidth = width;
    pen.beginPath();
    pen.moveTo(x0, y0);
    pen.bezierCurveTo(x0, (y0 + y1) / 2, x1, (y0 + y1) / 2, x1, y1);
    pen.stroke();
}

function paintJoins(rowsInView)
{
    const operations = new Set();
    for (const row of rowsInView.filter(({type}) => type === 'thread' || type === 'stream')) {
        const [first, end] = spansTouching(row, view.from, view.to);
        for (let index = first; index < end; index++) {
            const span = row.spans[index];
            if (span.partner)
                operations.add(span.kind === CALL ? span.partner : span);
            if (operations.size > MOST_JOINS)
                return;
        }
    }
    for (const operation of operations)
        paintJoin(operation, 1);
}

function outline(span)
{
    const left = nearX(span.start), padding = paddingOf(span.row);
    pen.strokeStyle = colour('text');
    pen.lineWidth = 1.5;
    pen.strokeRect(left, topOf(span.row) + padding - 0.5, Math.max(nearX(span.end) - left, 1),
                   span.row.height - 2 * padding + 1);
}

// With the wait of its operation, under that operation's row.
function paintSelection(span)
{
    const operation = span.kind === CALL || span.kind === GAP ? span.partner : span;
    if (operation?.partner) {
        paintParts(operation.parts, operation.partner.start,
                   topOf(operation.row) + operation.row.height - ROW_PADDING + 1, ROW_PADDING);
        paintJoin(operation, 1.5);
    }
    outline(span);
}
