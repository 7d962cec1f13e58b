// Paints the overview's series, and the depth of queues.

// The mean of a series over some bins.
function meanOf(means, first, bins)
{
    let sum = 0;
    for (let bin = Math.max(first, 0); bin < first + bins && bin < means.length; bin++)
        sum += means[bin];
    return sum / bins;
}

// The scale of a chart: `bins` make a column, which is `least` pixels wide or more.
function columnsFor(from, to, x, least)
{
    const bins = Math.max(
        1, Math.ceil(least * (to - from) / Math.max(1, x(to) - x(from)) / timeline.bin_ns));
    const columns = [];
    for (let bin = Math.floor(binAt(from) / bins) * bins; binStart(bin) < to; bin += bins)
        columns.push({bin, left: x(binStart(bin)), right: x(binStart(bin + bins)), level: 0});
    return {bins, columns};
}

// Stacks the series, with work at the bottom. `full` is the value that fills the height.
function paintStack(context, {bins, columns}, series, top, height, full = 1)
{
    const edge = x => clamp(Math.round(x), -1, view.width + 1);
    for (const key of SERIES.slice(causes.length).concat(SERIES.slice(0, causes.length))) {
        const means = series.get(key);
        if (!means)
            continue;
        context.fillStyle = colour(key);
        context.beginPath();
        for (const column of columns) {
            const part = Math.min(meanOf(means, column.bin, bins) / full, 1 - column.level);
            if (part <= 0)
                continue;
            column.level += part;
            context.rect(edge(column.left), top + height * (1 - column.level),
                         edge(column.right) - edge(column.left), height * part);
            if (context === pen)
                paintedColours.add(key);
        }
        context.fill();
    }
}

const viewColumns = () => columnsFor(view.from, view.to, xAt, 2);

const countUpTo = (times, ns) => firstIndex(times.length, index => times[index] > ns);
const depthAt = (row, ns) => countUpTo(row.entries, ns) - countUpTo(row.exits, ns);

// The greatest depth in each pixel.
function exactDepths({entries, exits})
{
    let entered = countUpTo(entries, view.from), left = countUpTo(exits, view.from);
    const leaveUntil = ns => {
        while (exits[left] <= ns)
            left++;
    };
    return Array.from({length: view.width - LABEL_WIDTH}, (_, pixel) => {
        const until = timeAt(LABEL_WIDTH + pixel + 1);
        let most = entered - left;
        while (entries[entered] <= until) {
            leaveUntil(entries[entered++]);
            most = Math.max(most, entered - left);
        }
        leaveUntil(until);
        return most;
    });
}

// Returns the depth that fills the row.
function paintQueue(row, top, height)
{
    if (!row.entries) {
        const scale = viewColumns();
        const most =
            Math.max(0.1, ...scale.columns.map(({bin}) => meanOf(row.means, bin, scale.bins)));
        paintStack(pen, scale, new Map([['queue', row.means]]), top, height, most);
        return most;
    }
    const depths = exactDepths(row), most = Math.max(1, ...depths);
    pen.fillStyle = colour('queue');
    depths.forEach((depth, pixel) =>
                       pen.fillRect(LABEL_WIDTH + pixel, top + height, 1, -height * depth / most));
    return most;
}

// The whole run, with what is in view and what is kept in full.
function paintMap()
{
    const context = byId('map').getContext('2d'), height = byId('map').clientHeight - 6;
    const x = ns => LABEL_WIDTH + (view.width - LABEL_WIDTH) *
                                      clamp((ns - whole.from) / (whole.to - whole.from), 0, 1);
    const mark = (from, to, top, markHeight) => [Math.min(x(from), view.width - 3), top,
                                                 Math.max(x(to) - x(from), 3), markHeight];
    prepare(context, byId('map').clientWidth, height + 6);
    context.fillStyle = colour('page');
    context.fillRect(...mark(whole.from, whole.to, 0, height));
    paintStack(context, columnsFor(whole.from, whole.to, x, 5), allGpus, 0, height);
    context.fillStyle = colour('muted');
    context.fillText('Whole run', 12, height / 2);
    context.fillStyle = context.strokeStyle = colour('accent');
    for (const [from, to] of timeline.thinned ? stretchesInFull() : [])
        context.fillRect(...mark(from, to, height + 2, 3));
    context.lineWidth = 2;
    context.strokeRect(...mark(view.from, view.to, 1, height - 2));
}

function meanOfGpus()
{
    const gpus = lanes.filter(lane => lane.kind === 'gpu'), sums = new Map();
    for (const [key, means] of gpus.flatMap(gpu => [...gpu.series])) {
        const sum = sums.get(key) ?? new Float32Array(means.length);
        means.forEach((mean, bin) => sum[bin] += mean / gpus.length);
        sums.set(key, sum);
    }
    sums.delete('queue');
    return sums;
}

const allGpus = meanOfGpus();
