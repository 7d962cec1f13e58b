// The mouse, the trackpad and touch.

const NEAR_PIXELS = 3;

function rowAt(y)
{
    return y < AXIS_HEIGHT ? null
                           : rows.find(row => y >= topOf(row) && y < topOf(row) + row.height);
}

const distanceTo = (span, ns) => Math.max(0, span.start - ns, ns - span.end);

// The nearest, and of equals the innermost. Where the overview is painted, only what stands out.
function spanUnder({offsetX, offsetY})
{
    const row = offsetX >= LABEL_WIDTH && rowAt(offsetY);
    if (!row)
        return null;
    const ns = timeAt(offsetX), near = NEAR_PIXELS * nsPerPixel();
    const isOverview = row.series.size && row.overviewed.some(([from, to]) => ns > from && ns < to);
    return row.spans.slice(...spansTouching(row, ns - near, ns + near))
        .filter(span => distanceTo(span, ns) <= near && (!isOverview || lengthOf(span) >= near))
        .reduce((a, b) => a && distanceTo(a, ns) < distanceTo(b, ns) ? a : b, null);
}

function hover(event)
{
    const span = spanUnder(event), row = rowAt(event.offsetY), tooltip = byId('tooltip');
    const lines = span                       ? describeSpan(span)
                  : !row?.lane || !row.label ? []
                  : event.offsetX >= LABEL_WIDTH
                      ? describeTime(row, timeAt(event.offsetX))
                      : [line(laneName(row.lane), ' ', processName(row.lane))];
    pen.canvas.style.cursor = span ? 'pointer' : 'grab';
    tooltip.replaceChildren(...lines);
    tooltip.hidden = !lines.length;
    tooltip.style.left = '0';
    const {offsetWidth: width, offsetHeight: height} = tooltip;
    const isLow = event.clientY + 18 + height > innerHeight;
    tooltip.style.left = `${clamp(event.clientX + 12, 0, innerWidth - width - 20)}px`;
    tooltip.style.top = `${event.clientY + (isLow ? -height - 10 : 18)}px`;
}

function hideTooltip()
{
    byId('tooltip').hidden = true;
}

function turnWheel(event)
{
    const scale = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    const across = scale * (event.shiftKey ? event.deltaX || event.deltaY : event.deltaX);
    hideTooltip();
    if (event.ctrlKey || event.metaKey) // A pinch on a trackpad comes as this too.
        zoom(Math.exp(clamp(scale * event.deltaY, -40, 40) / 100),
             timeAt(Math.max(event.offsetX, LABEL_WIDTH)));
    else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY))
        pan(across * nsPerPixel());
    else
        return;
    event.preventDefault();
}

function listenToCanvas(canvas)
{
    let drag = null;
    const endDrag = () => {
        drag = view.band = null;
        repaint();
    };
    canvas.onpointerdown = event => {
        if (event.button !== 0)
            return;
        const zooms = event.shiftKey || event.offsetY < AXIS_HEIGHT;
        drag = {x: event.offsetX, ns: timeAt(event.offsetX), zooms, hasMoved: false};
        canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = event => {
        if (!drag)
            return hover(event);
        drag.hasMoved ||= Math.abs(event.offsetX - drag.x) > NEAR_PIXELS;
        if (!drag.hasMoved)
            return;
        hideTooltip();
        if (drag.zooms)
            view.band = [drag.ns, timeAt(event.offsetX)];
        pan(drag.zooms ? 0 : drag.ns - timeAt(event.offsetX));
    };
    canvas.onpointerup = event => {
        if (view.band)
            show(Math.min(...view.band), Math.max(...view.band));
        else if (drag && !drag.hasMoved)
            select(spanUnder(event));
        endDrag();
    };
    canvas.onpointercancel = endDrag;
    canvas.onpointerleave = hideTooltip;
    canvas.ondblclick = event =>
        view.selected ? goTo(view.selected) : zoom(0.25, timeAt(event.offsetX));
    canvas.addEventListener('wheel', turnWheel, {passive: false});
}

function listenToMap(map)
{
    const follow = ({offsetX}) => {
        const share = (offsetX - LABEL_WIDTH) / (view.width - LABEL_WIDTH);
        pan(whole.from + share * (whole.to - whole.from) - (view.from + view.to) / 2);
    };
    map.onpointerdown = event => {
        map.setPointerCapture(event.pointerId);
        follow(event);
    };
    map.onpointermove = event => map.hasPointerCapture(event.pointerId) && follow(event);
}
