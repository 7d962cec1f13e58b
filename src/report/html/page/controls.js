// The keyboard, and the timeline's toolbar.

function zoomAtSelection(factor)
{
    const span = view.selected, middle = span && (span.start + span.end) / 2;
    zoom(factor, span && middle > view.from && middle < view.to ? middle : undefined);
}

const ownSpans = row => row.spans.filter(span => span.row === row);

function stepAlong(by)
{
    if (!view.selected)
        return pan(by * (view.to - view.from) / 5);
    const neighbours = ownSpans(view.selected.row);
    reveal(neighbours[neighbours.indexOf(view.selected) + by] ?? view.selected);
}

function stepAcross(by)
{
    const span = view.selected;
    const ns =
        clamp(span ? (span.start + span.end) / 2 : (view.from + view.to) / 2, view.from, view.to);
    for (let index = span ? span.row.index + by : rowAt(AXIS_HEIGHT)?.index; rows[index];
         index += span ? by : 1) {
        const candidates = ownSpans(rows[index]);
        if (candidates.length)
            return reveal(
                candidates.reduce((a, b) => distanceTo(a, ns) <= distanceTo(b, ns) ? a : b));
    }
}

const KEYS = {
    'w': () => zoomAtSelection(0.6),
    '+': () => zoomAtSelection(0.6),
    '=': () => zoomAtSelection(0.6),
    's': () => zoomAtSelection(1 / 0.6),
    '-': () => zoomAtSelection(1 / 0.6),
    'a': () => pan((view.from - view.to) / 5),
    'd': () => pan((view.to - view.from) / 5),
    '0': () => show(whole.from, whole.to),
    'j': () => view.selected?.partner && reveal(view.selected.partner),
    'escape': () => select(null),
};

// These have a meaning of their own in the rest of the page.
const FOCUSED_KEYS = {
    'arrowleft': () => stepAlong(-1),
    'arrowright': () => stepAlong(1),
    'arrowup': () => stepAcross(-1),
    'arrowdown': () => stepAcross(1),
    'enter': () => view.selected && goTo(view.selected),
};

function pressKey(event)
{
    const key = event.key.toLowerCase();
    const action = KEYS[key] ?? (event.target === scroller && FOCUSED_KEYS[key]);
    if (!action || event.ctrlKey || event.metaKey || event.altKey ||
        event.target.matches('input, select'))
        return;
    event.preventDefault();
    hideTooltip();
    action();
}

let found = []; // The longest first.

function search(text)
{
    const needle = text.trim().toLowerCase(), verdicts = new Map();
    const id = /^\d+$/.test(needle) ? Number(needle) : NaN;
    const pieces = needle.split('*'); // As in the names of groups of ranges.
    const holds = text => pieces.reduce((from, piece) => {
        const at = from < 0 ? -1 : text.indexOf(piece, from);
        return at < 0 ? -1 : at + piece.length;
    }, 0) >= 0;
    const hasName = ({name}) => {
        if (!verdicts.has(name))
            verdicts.set(name, [name.brief, name.full].some(each => holds(each.toLowerCase())));
        return verdicts.get(name);
    };
    found = needle ? spans.filter(span => span.correlation === id && span.kind !== GAP) : [];
    if (needle && !found.length)
        found = spans.filter(hasName);
    found.sort((a, b) => lengthOf(b) - lengthOf(a));
    view.matches = needle ? new Set(found) : null;
    byId('matches').value =
        !needle ? ''
                : `${count(found.length)} found${timeline.thinned ? ' in the detail kept' : ''}` +
                      (found.length ? '; Enter goes to the next longest' : '');
    repaint();
}

function goToNextFound()
{
    if (found.length)
        goTo(found[(found.indexOf(view.selected) + 1) % found.length]);
}

function find(name)
{
    search(byId('search').value = name.replace(/…$/, ''));
    byId('timeline').scrollIntoView({block: 'nearest'});
    select(null);
    goToNextFound();
}

function goToPlace(place)
{
    const span = placeOf(place);
    goTo(span);
    if (place.title === 'A steady stretch') {
        const around = step =>
            span.row
                .spans[clamp(span.row.spans.indexOf(span) + step, 0, span.row.spans.length - 1)];
        const [from, to] =
            span.row.inFull.find(([from, to]) => from <= span.start && to >= span.start) ??
            [-Infinity, Infinity];
        show(Math.max(from, around(-40).start), Math.min(to, around(40).end));
    }
}

function listPlaces(menu)
{
    const groups = new Map();
    timeline.places.forEach((place, index) => {
        const span = placeOf(place), cause = !isOperation(span) && mainPart(span)?.cause.name;
        if (!groups.has(place.title))
            groups.set(place.title, menu.appendChild(element('optgroup', {label: place.title})));
        groups.get(place.title)
            .append(element('option', {value: index},
                            `${span.name.brief.slice(0, 50)}, ${duration(lengthOf(span))}`,
                            cause && ` (${cause})`));
    });
    menu.onchange = () => menu.value && goToPlace(timeline.places[menu.value]);
}

function listenToControls()
{
    document.addEventListener('keydown', pressKey);
    byId('zoom-in').onclick = KEYS['+'];
    byId('zoom-out').onclick = KEYS['-'];
    byId('zoom-all').onclick = KEYS['0'];
    byId('search').oninput = event => search(event.target.value);
    byId('search').onkeydown = event => event.key === 'Enter' && goToNextFound();
    listPlaces(byId('places'));
}
