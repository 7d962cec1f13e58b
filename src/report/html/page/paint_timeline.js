// Paints the timeline: its axis, its rows and their labels, and its legend.

let isRepaintDue = false;

function repaint()
{
    if (!isRepaintDue)
        requestAnimationFrame(paintTimeline);
    isRepaintDue = true;
}

function ticksInView()
{
    const least = Math.max(1, 130 * nsPerPixel()), power = 10 ** Math.floor(Math.log10(least));
    const step = [1, 2, 5, 10].map(factor => factor * power).find(each => each >= least);
    const first = Math.ceil(view.from / step), last = Math.floor(view.to / step);
    return Array.from({length: clamp(last - first + 1, 0, 100)}, (_, index) => {
        const ns = (first + index) * step;
        return {x: Math.round(xAt(ns)), text: instant(ns, step, view.to)};
    });
}

function fillBox(key, ...box)
{
    pen.fillStyle = colour(key);
    pen.fillRect(...box);
}

function paintLosses(height)
{
    pen.globalAlpha = 0.15;
    for (const {from_ns, to_ns} of summary.losses)
        if (from_ns !== null)
            fillTime('warning', from_ns, to_ns ?? from_ns, 0, height, 3);
    pen.globalAlpha = 1;
}

function paintRow(row)
{
    const top = topOf(row) + paddingOf(row), height = row.height - 2 * paddingOf(row);
    if (row.type === 'queue')
        row.note = `${row.entries ? 'max' : 'means up to'} ${count(paintQueue(row, top, height))}`;
    else
        paintSpanRow(row, top, height);
}

function paintLabel(row)
{
    const top = topOf(row), middle = top + row.height / 2;
    if (row.type === 'heading') {
        fillBox('page', 0, top, view.width, row.height);
        fillText('text', row.label, 12, middle, view.width - 24);
        return;
    }
    fillText(row.type === 'ranges' ? 'muted' : 'text', row.label, 12, middle - (row.note ? 7 : 0),
             LABEL_WIDTH - 18);
    if (row.note)
        fillText('muted', row.note, 12, middle + 8, LABEL_WIDTH - 18);
}

function paintAxis(ticks)
{
    fillBox('card', 0, 0, view.width, AXIS_HEIGHT);
    for (const {x, text} of ticks) {
        fillBox('line', x, 4, 1, AXIS_HEIGHT - 4);
        fillText('muted', text, x + 4, AXIS_HEIGHT / 2);
    }
    for (const [from, to] of timeline.thinned ? stretchesInFull() : [])
        fillTime('accent', from, to, AXIS_HEIGHT - 3, 3, 2);
}

function showLegend()
{
    const words = {
        busy: 'kernels',
        communication: 'communication',
        copy: 'copies and memsets',
        unfinished: 'unfinished',
        warning: 'something is missing',
    };
    const entries = [
        ...Object.entries(words).map(([key, text]) => [key, text, '']),
        ...causes.map(({name, waited_for}) => [name, name, `Waiting for ${waited_for}`]),
    ];
    byId('legend').replaceChildren(
        ...entries.filter(([key]) => key === 'busy' || paintedColours.has(key))
            .map(entry => swatch(...entry)));
}

function showExtent(rowsInView)
{
    const isInFull = rowsInView.every(
        row => !row.series.size ||
               row.inFull.some(([from, to]) => from <= view.from && to >= view.to));
    byId('extent').value =
        `${duration(view.to - view.from)} of ${duration(whole.to - whole.from)}` +
        (isInFull ? '' : ' · partly an overview');
}

function paintTimeline()
{
    isRepaintDue = false;
    const height = scroller.clientHeight;
    view.width = Math.max(scroller.clientWidth, LABEL_WIDTH + 1);
    pen.canvas.style.height = `${height}px`;
    prepare(pen, view.width, height);
    paintedColours.clear();

    const ticks = ticksInView();
    const rowsInView = rows.filter(row => topOf(row) + row.height > 0 && topOf(row) < height);
    for (const {x} of ticks)
        fillBox('page', x, 0, 1, height);
    paintLosses(height);
    paintJoins(rowsInView);
    rowsInView.forEach(paintRow);
    if (view.selected)
        paintSelection(view.selected);
    fillBox('card', 0, 0, LABEL_WIDTH, height);
    fillBox('line', LABEL_WIDTH - 1, 0, 1, height);
    rowsInView.forEach(paintLabel);
    paintAxis(ticks);
    if (view.band) {
        pen.globalAlpha = 0.2;
        fillTime('accent', Math.min(...view.band), Math.max(...view.band), 0, height);
    }
    paintMap();
    showLegend();
    showExtent(rowsInView);
}
