// The first page: how every view stands, what it costs and saves, and the sinks.
import { openInConsole } from './console.js';
import { h } from './dom.js';
import { bytes, compact, duration, nanos, none, percent, plural, sentence, whole } from './format.js';
import { stateBadge, toneOf, wordFor } from './states.js';
import { blank, card, choice, codeBlock, heading, hitsChart, icon, meter, notice, stacking, table, tile, twoLines, viewLink, waiting, when } from './widgets.js';

// period is the window of time that figures of use cover, on this page and on a view's.
export const period = {
  chosen: 'hour',
  control: reload => choice('Period', { hour: '1 hour', day: '24 hours' }, period.chosen, value => {
    period.chosen = value;
    reload().catch(() => {}); // the next poll reports it
  }),
};

export const lag = view => (view.lagMs ? duration(view.lagMs) : 'None');

// savedTile shows time only where it has been measured.
export function savedTile({ rowsSaved, timedHits, timeSavedNanos }) {
  const timing = timedHits ? `${nanos(timeSavedNanos)} on ${plural(timedHits, 'timed hit')}` : 'Time not measured yet';
  return tile('Saved', [h('span', { title: whole(rowsSaved) }, rowsSaved < 100_000 ? whole(rowsSaved) : compact(rowsSaved)), h('small', ' rows')], timing);
}

export const sharedNote = shared => shared && h('p.muted.small', 'Hits, savings and memory are those of this instance. Others may share its views; the metrics add them up.');

const example = `CREATE MATERIALIZED VIEW orders_daily AS
SELECT DATETRUNC('DAY', ts) AS day_start, shop, COUNT(*) AS orders, SUM(amount) AS revenue
FROM orders
GROUP BY day_start, shop`;

export function viewsPage(visit) {
  let page;
  const draw = () => visit.show('Views',
    heading('Views', 'Whether each view is fresh, what it costs and what it saves.',
      page?.views.length > 0 && [period.control(load), h('button.primary', { onclick: () => openInConsole(example) }, icon('plus'), 'New view')]),
    page?.warning && h('div.stack', notice('warn', sentence(page.warning))),
    page ? body(page) : waiting('Loading views…'));
  async function load() {
    page = await visit.look(`views?window=${period.chosen}`) ?? page;
    draw();
  }
  draw();
  visit.poll(load, 2000);
}

function body(page) {
  const { views, sinks, totals } = page;
  if (!views.length && !sinks.length) {
    return blank('layers', 'No views yet',
      'Point a dashboard at Decant and the advisor will propose views from its queries. Or write the first yourself:',
      codeBlock(example),
      h('div.actions', h('a.button.primary', { href: '#/advisor' }, icon('bulb'), 'Ask the advisor'),
        h('button', { onclick: () => openInConsole(example) }, icon('prompt'), 'Open in the console')));
  }
  const troubled = view => toneOf(view.state) === 'bad';
  return [
    tiles(page),
    h('div.stack', faults(totals.faults)),
    views.length > 0 && h('section.card.views.stacks', table(columns, views.toSorted((a, b) => troubled(b) - troubled(a)))),
    sinksCard(sinks, views),
    sharedNote(page.shared),
  ];
}

const mostFaults = 5;

function faults(all) {
  const names = ({ views = [], sinks = [] }) => [...views.map(viewLink), ...sinks.map(name => h('strong', `Sink ${name}`))].map((name, i) => [i > 0 && ', ', name]);
  return [
    all.slice(0, mostFaults).map(fault => notice('bad', names(fault), ': ', sentence(fault.detail))),
    all.length > mostFaults && notice('bad', `The tables below have ${plural(all.length - mostFaults, 'more fault')}.`),
  ];
}

function tiles({ views, totals, usage }) {
  const { states, calm, validPartitions: valid, stalePartitions: stale, readStalePartitions: readStale, missingPartitions: missing, uncheckedPartitions: unchecked } = totals;
  const healthy = states.find(({ state }) => state === 'HEALTHY')?.views ?? 0;
  const others = states.filter(({ state }) => state !== 'HEALTHY').map(({ state, views: n }) => `${n} ${wordFor(state).toLowerCase()}`);
  const lacking = [
    readStale && `${whole(readStale)} stale and still read`, stale > readStale && `${whole(stale - readStale)} stale`, missing && `${whole(missing)} not built`,
    unchecked && `${whole(unchecked)} unchecked`,
  ].filter(Boolean);
  return h('div.tiles',
    tile('Healthy views', [whole(healthy), h('small', ` of ${whole(views.length)}`)], calm ? 'Nothing needs attention' : others.join(', ') || 'See the warning'),
    tile('Valid buckets', [whole(valid), h('small', ` of ${whole(valid + stale + missing + unchecked)}`)], lacking.join(', ') || 'None is stale or missing'),
    tile('On disk', bytes(totals.diskBytes), `${bytes(totals.memoryBytes)} in memory`),
    tile('Hit rate', percent(usage.hits, usage.queries), `${whole(usage.hits)} of ${plural(usage.queries, 'query', 'queries')}`),
    savedTile(usage));
}

function buckets(view) {
  const { validPartitions: valid, stalePartitions: stale, missingPartitions: missing, retainedPartitions: retained, progress } = view;
  if (progress && view.state === 'BUILDING') return twoLines(meter(progress.done / progress.total), `${whole(progress.done)} of ${whole(progress.total)} built`);
  const parts = Object.entries({ valid: valid + retained, stale, missing }).filter(([, n]) => n > 0);
  const counts = Object.entries({ valid, retained, [view.state === 'UNCHECKED' ? 'unchecked' : 'stale']: stale, 'not built': missing })
    .filter(([, n]) => n > 0).map(([word, n]) => `${whole(n)} ${word}`);
  return twoLines(h('span.share', { 'aria-hidden': true }, parts.map(([kind, n]) => h(`span.${kind}`, { style: { 'flex-grow': n } }))), counts.join(', ') || 'None');
}

// why leaves a fault's cause to the notice above the table.
function why(view) {
  const [first] = view.findings;
  if (first && toneOf(first.state) !== 'bad') return sentence(first.detail);
  return view.byNameOnly && 'Read by name';
}

const ifRewritable = cell => view => (view.byNameOnly ? h('span.muted', none) : cell(view));

const columns = [
  { name: 'View', cell: view => twoLines(h('strong', viewLink(view.name)), `${view.automatic ? 'automatic, ' : ''}on ${view.baseTables.join(', ')}`) },
  { name: 'State', cell: view => twoLines(stateBadge(view.state), why(view)) },
  { name: 'Buckets', cell: buckets },
  { name: 'Lag', number: true, cell: view => twoLines(lag(view), view.lastRefreshTime && ['Built ', when(view.lastRefreshTime)]) },
  { name: 'Size', number: true, cell: view => twoLines(bytes(view.diskBytes), `${compact(view.rows)} rows`) },
  { name: 'Hit rate', number: true, cell: ifRewritable(view => twoLines(percent(view.usage.hits, view.usage.queries), plural(view.usage.hits, 'hit'))) },
  { name: 'Saved', number: true, cell: ifRewritable(({ usage }) => twoLines(`${compact(usage.rowsSaved)} rows`, usage.timedHits > 0 && nanos(usage.timeSavedNanos))) },
  { name: 'Hits over time', cell: view => !view.byNameOnly && hitsChart(view.usage) },
];

function sinksCard(sinks, views) {
  return sinks.length > 0 && stacking(card('Sinks', null, table([
    { name: 'Sink', cell: sink => twoLines(h('strong', sink.name), ['from ', views.some(view => view.name === sink.source) ? viewLink(sink.source) : sink.source]) },
    { name: 'State', cell: sink => stateBadge(sink.state) },
    { name: 'Lag', number: true, cell: sink => duration(sink.lagMs) },
    { name: 'Target', cell: sink => h('code', sink.target) },
    { name: 'Error', cell: sink => sink.error && h('span.error', sentence(sink.error)) },
  ], sinks)));
}
