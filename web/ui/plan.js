// Shows where the console's answer came from, and how it compares with the base table's.
import { h } from './dom.js';
import { instant, nanos, plural, sentence, whole } from './format.js';
import { badge, card, highlighted, icon, meter, notice, resultColumns, table, viewLink } from './widgets.js';

// planCard takes the rows of EXPLAIN REWRITE as steps: each has a kind, a subject and a detail.
export function planCard({ result, steps = [], comparison }, compareButton) {
  const used = result.reply.materializedView;
  if (result.outcome === 'STATEMENT') return null;
  if (!used) return card('Plan', badge('warn', 'forward', `Forwarded: ${result.outcome}`), h('div.padded', timeBar([{ source: 'base' }]), whyForwarded(steps)));
  const named = result.outcome.startsWith('VIEW_READ');
  return card('Plan',
    [
      badge('good', 'check', h('span', named ? 'Read by name: ' : 'From ', viewLink(used.view), used.mode === 'SPLIT_REWRITE' && ' and the base table')),
      !named && compareButton,
    ],
    h('div.padded',
      used.asOfMs && h('p.as-of', 'As of ', h('strong', `${instant(used.asOfMs)} UTC`), '. Every change before then is in these rows.'),
      used.ranges && timeBar(used.ranges),
      comparison && compared(comparison)),
    tree(steps));
}

const mostListed = 8;

// timeBar keeps the shortest range, and an open one, wide enough to see.
function timeBar(ranges) {
  const length = range => range.endMs - range.startMs || 0;
  const longest = Math.max(...ranges.map(length)) || 1;
  const kind = range => (range.source === 'base' ? 'base' : range.stale ? 'stale' : range.withNewerSegments ? 'added' : 'valid');
  const source = range => (range.source === 'base' ? 'Base table' : `${range.view}${range.stale ? ' (stale)' : range.withNewerSegments ? ' + newer segments' : ''}`);
  const edge = (millis, open) => (millis === undefined ? open : instant(millis));
  const span = range => (range.startMs === undefined && range.endMs === undefined ? 'All time' : `${edge(range.startMs, 'The beginning')} to ${edge(range.endMs, 'the end')}`);
  return [
    h('div.timebar', { 'aria-hidden': true }, ranges.map(range =>
      h(`div.${kind(range)}`, { title: `${source(range)}: ${span(range)}`, style: { 'flex-grow': Math.max(100 * length(range) / longest, length(range) ? 1 : 12) } },
        h('span', source(range))))),
    (ranges.length > 1 || length(ranges[0]) > 0) && h('ul.ranges',
      ranges.slice(0, mostListed).map(range => h('li', h(`i.key.${kind(range)}`), h('span', source(range)), h('span.muted', span(range)))),
      ranges.length > mostListed && h('li.muted', `and ${whole(ranges.length - mostListed)} more ranges`)),
  ];
}

// whyForwarded gives the reason, the view that was chosen if the query was forwarded all the same, and what each other view lacks.
function whyForwarded(steps) {
  const ofKind = pattern => steps.filter(([kind]) => pattern.test(kind));
  const views = [
    ofKind(/_REWRITE$/).map(([, view]) => h('li', icon('check'), viewLink(view), h('span.muted', 'It can answer this query, and was chosen.'))),
    ofKind(/^unused$/).map(([, view, detail]) => h('li', icon('cross'), viewLink(view), h('span.muted', detail))),
  ].flat();
  return [ofKind(/^(FORWARD|unserved)$/).map(([, , detail]) => h('p.reason', sentence(detail))), views.length > 0 && h('ul.ranges.verdicts', views)];
}

function tree(steps) {
  const step = ([kind, subject, detail]) => h('div', h('strong', kind), ` ${subject} `, kind === 'query' ? highlighted(detail) : h('span.muted', detail));
  return steps.length > 0 && h('details', h('summary', 'The steps of this plan'), h('div.steps', steps.map(step)));
}

const verdicts = {
  same: ['good', 'The same answer as the base table.'],
  reordered: ['good', 'The same rows as the base table, in another order. Only ORDER BY fixes one, and ties may fall either way.'],
  approximate: ['good', 'The same answer as the base table, but for percentiles or variances, on which two right answers need not agree.'],
  different: ['bad', 'The answers differ. That is expected only if the table changed between the two runs, a LIMIT cuts through ties or unordered rows, or the view allows staleness.'],
};

function compared({ verdict, schemas, views, base, rounds, names, rows, unmatched }) {
  const slowest = Math.max(views.tookNanos, base.tookNanos);
  const line = (label, { tookNanos, scanned }) =>
    h('div.race', h('span', label), meter(tookNanos / slowest), h('strong', nanos(tookNanos)), h('span.muted', `${plural(scanned, 'row')} scanned`));
  const columns = resultColumns({ names, types: [] }).map(({ name, cell }) => ({ name, cell: row => cell(row.cells) }));
  return h('div.comparison',
    notice(...verdicts[verdict], schemas && ` ${sentence(schemas)}`),
    base.partial && notice('warn', 'Pinot marks the base table’s own answer as partial.'),
    line('Through views', views), line('Base table', base),
    h('p.muted.small', `The median of ${plural(rounds, 'run')} each, timed in Decant. The base table is asked straight on a broker.`),
    unmatched > 0 && h('div.result.differences', table([{ name: 'Only in', cell: row => (row.fromViews ? 'Views' : 'Base table') }, ...columns], rows)),
    unmatched > rows?.length && h('p.muted.small', `The first ${whole(rows.length)} of ${plural(unmatched, 'row')} that differ.`));
}
