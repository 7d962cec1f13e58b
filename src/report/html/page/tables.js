// The views' tables, which sort and filter.

const MOST_ROWS_SHOWN = 200;
const VIEWS = ['Kernels', 'Calls', 'Streams', 'Ranges', 'Sites', 'Waves', 'Processes'];
const SUMMARY_LISTS = {
    gpus: 'GPUs',
    losses: 'Losses',
    unfinished: 'Unfinished',
    stuck_calls: 'Stuck calls'
};

const ID_COLUMNS = ['correlation', 'longest_call'];

const CELL_TEXTS = {
    duration,
    bytes,
    count,
    instant: ns => instant(ns),
    share: percent,
    id: String,
    flag: value => value ? 'yes' : 'no',
    parts: parts => Object.entries(parts).map(([key, ns]) => `${key} ${duration(ns)}`).join(', '),
    text: visible,
    name: visible,
};

const isText = ({type}) => ['text', 'name', 'parts'].includes(type);
const textOf = (row, {key, type}) => row[key] === null ? '' : CELL_TEXTS[type](row[key]);

function tableOf(title, data, key, command)
{
    const all = data?.[key] ?? [];
    return {
        title,
        command,
        rows: all,
        held: all.length,
        total: data?.[`${key}_count`],
        columns: data?.[`${key}_columns`].filter(column => column.type),
        order: null,
    };
}

// The view of ranges ends with its slow instances, which have titles of their own.
function splitRanges(table)
{
    const isSlow = row => row.kind === 'slow';
    const columns = table.columns?.map(column => ({...column, title: column.last_title}));
    return [
        {...table, rows: table.rows.filter(row => !isSlow(row))},
        {...table, rows: table.rows.filter(isSlow), title: 'Slow ranges', columns},
    ];
}

function readTables()
{
    const views = VIEWS.map(title => tableOf(title, section(title.toLowerCase()), 'rows',
                                             `--view ${title.toLowerCase()}`));
    const lists = Object.entries(SUMMARY_LISTS)
                      .map(([key, title]) => tableOf(title, summary, key, '--format json'));
    return [...views, ...lists]
        .flatMap(table => table.title === 'Ranges' ? splitRanges(table) : table)
        .filter(table => table.rows.some(row => row.site !== null || table.title !== 'Sites'));
}

function sortBy(table, column)
{
    const isAscending = table.order?.column === column ? !table.order.isAscending : isText(column);
    const valueOf = row => isText(column) ? textOf(row, column) : row[column.key];
    const compare =
        isText(column) ? new Intl.Collator('en', {numeric: true}).compare : (a, b) => a - b;
    table.order = {column, isAscending};
    table.rows.sort((a, b) => (a[column.key] === null) - (b[column.key] === null) ||
                              (isAscending ? 1 : -1) * compare(valueOf(a), valueOf(b)));
}

function headOf(table, column, index)
{
    const title = column.title ?? column.key.replace(/_ns$/, '').replaceAll('_', ' ').toUpperCase();
    const head = element('th', {className: isText(column) ? 'text' : ''}, link(title, () => {
                             sortBy(table, column);
                             showTable(table);
                             byId('table').querySelectorAll('th button')[index].focus();
                         }));
    if (table.order?.column === column)
        head.ariaSort = table.order.isAscending ? 'ascending' : 'descending';
    return head;
}

function cellOf(row, column)
{
    const text = textOf(row, column);
    if (!isText(column))
        return element('td', {},
                       ID_COLUMNS.includes(column.key) && text ? link(text, () => find(text))
                                                               : text);
    const isCause = column.key === 'cause' && text;
    return element('td', {className: 'text', title: visible(row[`${column.key}_full`] ?? text)},
                   column.type === 'name' && text ? link(text, () => find(text))
                   : isCause                      ? swatch(text, text)
                                                  : text);
}

function showTable(table, most = MOST_ROWS_SHOWN)
{
    const main = table.columns.filter(column => column.title);
    const columns = byId('all-columns').checked || !main.length ? table.columns : main;
    const needle = byId('row-filter').value.trim().toLowerCase();
    const taken = table.rows.filter(
        row => !needle ||
               Object.values(row).some(value => typeof value !== 'object' &&
                                                String(value).toLowerCase().includes(needle)));
    byId('table').replaceChildren(
        element('thead', {},
                element('tr', {}, ...columns.map((column, index) => headOf(table, column, index)))),
        element('tbody', {},
                ...taken.slice(0, most).map(
                    row => element('tr', {}, ...columns.map(column => cellOf(row, column))))));

    byId('table-note')
        .replaceChildren(...[table.total > table.held &&
                                 `The page holds the first ${count(table.held)} of ${
                                     count(table.total)} rows; ${table.command} has all. `,
                             taken.length > most && link(`Show all ${count(taken.length)}`,
                                                         () => showTable(table, Infinity)),
    ].filter(Boolean));
    for (const tab of byId('tabs').children)
        tab.ariaPressed = tab.textContent === table.title;
    byId('all-columns').onchange = byId('row-filter').oninput = () => showTable(table);
}

function showTables()
{
    const tables = readTables();
    byId('tabs').append(
        ...tables.map(table => element('button', {onclick: () => showTable(table)}, table.title)));
    if (tables.length)
        showTable(tables[0]);
    byId('tables').hidden = !tables.length;
}
