// Says in words what is under the pointer, or selected.

const line = (...children) => element('p', {}, ...children);
const mutedLine = (...children) => element('p', {className: 'muted'}, ...children);
const swatchLine = (lead, swatches) =>
    element('p', {className: 'parts'}, lead && element('span', {}, lead), ...swatches);

function partsLine(lead, span)
{
    const parts = (span.parts ?? [])
                      .map(({cause, ns}) => swatch(cause.name, `${cause.name} ${duration(ns)}`,
                                                   `Waiting for ${cause.waited_for}`));
    return swatchLine(parts.length ? `${lead}:` : `${lead}.`, parts);
}

function factsOf(span)
{
    return [
        span.kind === UNFINISHED && 'not seen to end',
        span.kind !== MARK && duration(lengthOf(span)),
        `at ${instant(span.start)}`,
        span.bytes >= 0 && isOperation(span) && bytes(span.bytes),
        laneName(span.lane),
        summary.totals.processes > 1 && processName(span.lane),
        span.correlation >= 0 && span.kind !== GAP && `id ${span.correlation}`,
    ].filter(Boolean)
        .join(' · ');
}

function waitOf(span)
{
    if (isOperation(span) && span.partner) {
        const queue = span.depth ? `, in a queue ${count(span.depth)} deep` : '';
        return partsLine(
            `Started ${duration(span.start - span.partner.start)} after its call${queue}`, span);
    }
    if (isOperation(span) && span.parts)
        return line('Its call is not in the trace.');
    return span.parts?.length && partsLine(span.kind === GAP ? 'Charged to' : 'Blocked by', span);
}

const shorten = text => text.length > 160 ? text.slice(0, 160) + '…' : text;

function describeSpan(span)
{
    const title = line(element('b', {}, shorten(span.name.brief)), ' ',
                       element('span', {className: 'muted'}, factsOf(span)));
    return [title, waitOf(span)].filter(Boolean);
}

function describeSelection(span)
{
    const {partner, name} = span;
    const relation = span.kind === GAP    ? 'Ended by '
                     : span.kind === CALL ? 'Started '
                                          : 'Launched by ';
    return [
        ...describeSpan(span),
        partner && line(relation, link(shorten(partner.name.brief), () => reveal(partner))),
        name.full !== shorten(name.brief) && element('code', {className: 'muted'}, name.full),
    ].filter(Boolean);
}

// Where no span is under the pointer.
function describeTime(row, ns)
{
    const bin = binAt(ns), width = duration(timeline.bin_ns);
    if (row.type === 'queue')
        return [line(row.entries
                         ? `${count(depthAt(row, ns))} pending at ${instant(ns)}`
                         : `${count(row.means[bin] ?? 0)} pending, on average over ${width}`)];
    const shares = [...row.series].filter(([, means]) => means[bin] > 0);
    if (!shares.length || !row.overviewed.some(([from, to]) => ns >= from && ns <= to))
        return [];
    return [
        mutedLine(`The ${width} around ${instant(ns, timeline.bin_ns / 10)}`),
        swatchLine(null,
                   shares.map(([key, means]) => swatch(key, `${key} ${percent(means[bin])}`))),
    ];
}
