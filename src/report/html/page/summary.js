// The heading, the verdict, what is missing, and the findings.

function showWords()
{
    const [opening, verdict] = section('words').text.split('\n\n').map(each => each.trim());
    const [heading, ...notes] = opening.split('\n').map(each => visible(each.trim()));
    byId('heading').textContent = heading;
    byId('verdict').textContent = verdict;
    document.title = `ktrace: ${heading}`;
    byId('notes').classList.toggle('incomplete', !summary.complete);
    for (const note of notes) {
        const text = note.replace(/^! /, '').replace('--format json', 'the table of losses');
        byId('notes').append(
            element('li', {}, note[0] === '!' && element('b', {}, 'Incomplete: '), text));
    }
}

// The time on which the verdict rests.
function showShares()
{
    const startup = summary.verdict_includes_startup ? {} : summary.startup_idle_by_cause_ns;
    const idle = Object.entries(summary.idle_by_cause_ns)
                     .map(([cause, ns]) => [cause, ns - (startup[cause] ?? 0)])
                     .sort((a, b) => b[1] - a[1]);
    const shares = [['busy', summary.totals.busy_ns], ...idle].filter(([, ns]) => ns > 0);
    const total = shares.reduce((sum, [, ns]) => sum + ns, 0);
    for (const [key, ns] of shares.filter(([, ns]) => ns >= total / 1000)) {
        const {style} = byId('shares').appendChild(element('i'));
        style.flex = ns / total * 1000;
        style.background = cssColour(key);
        byId('share-legend')
            .append(
                swatch(key, `${key === 'busy' ? 'busy' : `idle: ${key}`} ${percent(ns / total)}`));
    }
    byId('shares').ariaLabel = 'GPU time, by use';
}

function cardOf(finding, index)
{
    const worst = placeOf(timeline.findings[index]);
    const tag = text => element('span', {className: 'tag'}, text);
    const place = finding.site &&
                  element('code', {title: visible(finding.file ?? '')}, visible(finding.site));
    const card = element(
        'article', {className: `finding card${worst ? ' has-place' : ''}`},
        element('h2', {}, `${index + 1}. ${visible(finding.title)}`),
        mutedLine(visible(finding.evidence)), line(element('b', {}, 'Fix: '), visible(finding.fix)),
        finding.estimate && line(element('b', {}, 'Estimate: '), visible(finding.estimate)),
        element('p', {className: 'facts'}, tag(finding.cause), finding.harmless && tag('harmless'),

                place, worst && link('Show the worst →', null)));
    card.style.borderLeftColor = cssColour(finding.cause);
    // A drag that selects text is no click.
    card.onclick = ({target}) => {
        if (worst && (target.matches('button') || getSelection().isCollapsed)) {
            goTo(worst, finding.cause);
            scroller.focus({preventScroll: true});
        }
    };
    return card;
}

function showThinning()
{
    byId('thinned').hidden = !timeline.thinned;
    byId('thinned').textContent =
        'This run is too long to keep whole. The stretches marked in blue under the axis keep ' +
        `everything${timeline.windows[0]?.process === null ? '' : ' of one process'}: ` +
        'they lie around each finding\'s worst instance and the places under “Go to”. ' +
        `Elsewhere the rows show shares of time in steps of ${duration(timeline.bin_ns)}, and ` +
        `all that lasts ${duration(timeline.long_ns)} or more. For another stretch, run ` +
        'ktrace-report with --from and --to. Findings and tables count everything.';
}

function showSummary()
{
    showWords();
    showShares();
    showThinning();
    byId('findings').append(...summary.findings.map(cardOf));
}
