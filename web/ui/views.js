// The first page: every view's health and what it saves, and the sinks.
import { get, run } from './api.js';
import { openInConsole } from './console.js';
import { h } from './dom.js';
import { compact, duration, instant, none, percent, plural, sentence, sum, whole } from './format.js';
import { badge, blank, card, choice, codeBlock, heading, hitsChart, icon, meter, notice, table, tile, viewLink, waiting, when } from './widgets.js';

// The states of a view, the most urgent first.
const states = {
  quarantined: ['bad', 'cross', 'Quarantined'],
  unusable: ['bad', 'cross', 'Unusable'],
  failing: ['bad', 'warn', 'Failing'],
  stale: ['warn', 'warn', 'Stale'],
  building: ['busy', 'refresh', 'Building'],
  paused: ['plain', 'pause', 'Paused'],
  empty: ['plain', 'ring', 'Not built'],
  healthy: ['good', 'check', 'Healthy'],
};

const urgency = view => Object.keys(states).indexOf(view.health);
const troubled = view => states[view.health][0] === 'bad';

export const stateBadge = view => badge(...states[view.health]);

export const watermark = view => (view.watermarkMs ? instant(view.watermarkMs - (view.grain ? 0 : view.watermarkMs % 60_000)) : none);

// period is the window of time that figures of use cover, on this page and on a view's.
export const period = {
  chosen: 'hour',
  get words() { return this.chosen === 'hour' ? 'the last hour' : 'the last 24 hours'; },
  control: reload => choice('Period', { hour: '1 hour', day: '24 hours' }, period.chosen, value => {
    period.chosen = value;
    reload();
  }),
};

const example = `CREATE MATERIALIZED VIEW orders_daily AS
SELECT DATETRUNC('DAY', ts) AS day_start, shop, COUNT(*) AS orders, SUM(amount) AS revenue
FROM orders
GROUP BY day_start, shop`;

export function viewsPage(visit) {
  let views;
  let warning;
  let sinks = [];
  const draw = () => visit.show('Views',
    heading('Views', 'Whether each view is fresh, and what it saves.',
      views?.length > 0 && [period.control(load), h('button.primary', { onclick: () => openInConsole(example) }, icon('plus'), 'New view')]),
    warning && h('div.stack', notice('warn', sentence(warning))),
    views ? body(views, sinks) : waiting('Loading views…'));
  async function load() {
    ({ views, warning } = await get(`views?window=${period.chosen}`));
    draw();
    const { names, rows } = await run('SHOW SINKS');
    sinks = rows.map(row => Object.fromEntries(names.map((name, i) => [name, row[i]])));
    draw();
  }
  draw();
  visit.poll(load, 2000);
}

function body(views, sinks) {
  if (!views.length && !sinks.length) {
    return blank('layers', 'No views yet',
      'Point a dashboard at Decant and the advisor will propose views from its queries. Or write the first yourself:',
      codeBlock(example),
      h('div.actions', h('a.button.primary', { href: '#/advisor' }, icon('bulb'), 'Ask the advisor'),
        h('button', { onclick: () => openInConsole(example) }, icon('prompt'), 'Open in the console')));
  }
  return [
    tiles(views),
    h('div.stack', [
      ...views.filter(troubled).map(view => notice('bad', viewLink(view.name), ': ', sentence(view.problem ?? view.health))),
      ...sinks.filter(sink => sink.state === 'FAILING').map(sink => notice('bad', h('strong', `Sink ${sink.name}`), ': ', sentence(sink.error))),
    ].slice(0, 5)),
    h('section.card.views', table(columns, views.toSorted((a, b) => troubled(b) - troubled(a)))),
    sinksCard(sinks, views),
  ];
}

function tiles(views) {
  const byState = Map.groupBy(views.toSorted((a, b) => urgency(a) - urgency(b)), view => view.health);
  const others = [...byState].filter(([state]) => state !== 'healthy').map(([state, list]) => `${list.length} ${states[state][2].toLowerCase()}`);
  // Each of a table's views counts all the queries on it.
  const queries = sum([...Map.groupBy(views.filter(view => !view.byNameOnly), view => view.baseTables[0]).values()], list => Math.max(...list.map(view => view.usage.queries)));
  const [hits, saved] = [sum(views, view => view.usage.hits), sum(views, view => view.usage.rowsSaved)];
  const [valid, stale] = [sum(views, view => view.validPartitions), sum(views, view => view.stalePartitions)];
  return h('div.tiles',
    tile('Healthy views', [whole(byState.get('healthy')?.length ?? 0), h('small', ` of ${whole(views.length)}`)], others.join(', ') || 'Nothing needs attention'),
    tile('Valid buckets', [whole(valid), h('small', ` of ${whole(valid + stale)}`)], stale ? `${whole(stale)} stale, read from base tables` : 'None is stale'),
    tile('Hit rate', percent(Math.min(hits, queries), queries), `${whole(hits)} of ${plural(queries, 'query', 'queries')} in ${period.words}`),
    tile('Rows saved', compact(saved), `Not scanned in ${period.words}`));
}

const twoLines = (first, second) => [h('div', first), h('div.muted.small', second)];

function buckets(view) {
  const { validPartitions: valid, stalePartitions: stale, totalPartitions: total, progress } = view;
  const bar = h('span.share', { 'aria-hidden': true },
    valid > 0 && h('span.valid', { style: { 'flex-grow': valid } }), stale > 0 && h('span.stale', { style: { 'flex-grow': stale } }));
  if (view.health === 'building') return twoLines(meter(progress.done / progress.total), `${whole(progress.done)} of ${whole(progress.total)} built`);
  return twoLines(bar, stale ? `${whole(valid)} valid, ${whole(stale)} stale of ${whole(total)}` : `${whole(valid)} of ${whole(total)} valid`);
}

const ifRewritable = cell => view => (view.byNameOnly ? h('span.muted', none) : cell(view));

const columns = [
  { name: 'View', cell: view => twoLines(h('strong', viewLink(view.name)), `on ${view.baseTables.join(', ')}`) },
  { name: 'State', cell: view => twoLines(stateBadge(view), view.byNameOnly ? 'Read by name' : !view.rewriteEnabled && 'Rewriting off') },
  { name: 'Buckets', cell: buckets },
  { name: 'Watermark', cell: view => twoLines(watermark(view), view.lastRefreshTime && ['Refreshed ', when(view.lastRefreshTime)]) },
  { name: 'Size', number: true, cell: view => twoLines(`${compact(view.rows)} rows`, view.sourceRows > 0 && `${percent(view.rows, view.sourceRows)} of base`) },
  { name: 'Hit rate', number: true, cell: ifRewritable(view => twoLines(percent(view.usage.hits, view.usage.queries), plural(view.usage.hits, 'hit'))) },
  { name: 'Rows saved', number: true, cell: ifRewritable(view => compact(view.usage.rowsSaved)) },
  { name: 'Hits over time', cell: ifRewritable(view => hitsChart(view.usage)) },
];

const sinkStates = { STARTING: ['busy', 'refresh', 'Starting'], RUNNING: ['good', 'check', 'Running'], FAILING: ['bad', 'warn', 'Failing'] };

function sinksCard(sinks, views) {
  return sinks.length > 0 && card('Sinks', null, table([
    { name: 'Sink', cell: sink => twoLines(h('strong', sink.name), ['from ', views.some(view => view.name === sink.view) ? viewLink(sink.view) : sink.view]) },
    { name: 'State', cell: sink => badge(...sinkStates[sink.state] ?? ['plain', 'ring', sink.state]) },
    { name: 'Lag', number: true, cell: sink => duration(sink.lagMs) },
    { name: 'Target', cell: sink => h('code', sink.target) },
    { name: 'Error', cell: sink => (sink.error ? h('span.error', sentence(sink.error)) : none) },
  ], sinks));
}
