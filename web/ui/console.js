// Runs SQL, draws the plan, and compares an answer with the base table's.
import { run } from './api.js';
import { compare } from './compare.js';
import { h } from './dom.js';
import { duration, instant, plural, sentence, whole } from './format.js';
import { badge, blank, card, heading, highlighted, icon, meter, notice, resultColumns, table, viewLink } from './widgets.js';

// The draft outlives a visit to another page.
const draft = { sql: '', multiStage: false, database: '' };

export function openInConsole(sql) {
  draft.sql = sql;
  location.hash = '#/console';
}

const mostRows = 1000;
const starters = ['SHOW MATERIALIZED VIEWS', 'SUGGEST MATERIALIZED VIEWS'];
const beforeQuery = /^(?:\s|--[^\n]*\n|\/\*[^]*?\*\/|SET\s[^;]*;)*/i;

export function consolePage(visit) {
  let busy, failure, asked, result, steps, base;

  async function attempt(action, work) {
    if (busy) return;
    [busy, failure] = [action, undefined];
    draw();
    await work().catch(error => { failure = error; });
    busy = undefined;
    draw();
  }

  const submit = () => draft.sql.trim() && attempt('run', async () => {
    result = steps = base = undefined;
    asked = { sql: draft.sql, options: draft.multiStage ? ['useMultistageEngine=true'] : [], database: draft.database.trim() };
    result = await run(asked.sql, asked);
    if (result.outcome === 'STATEMENT') return;
    // The answer stands without its explanation, which a query that Decant cannot read lacks.
    steps = await run(asked.sql.replace(beforeQuery, '$&EXPLAIN REWRITE '), asked).then(reply => reply.rows, () => []);
  });

  // Both are run again, one after the other, so that neither is the first to warm a cache.
  const compareWithBase = () => attempt('compare', async () => {
    const forwarded = await run(asked.sql, { ...asked, options: [...asked.options, 'enableMaterializedViewRewrite=false'] });
    [result, base] = [await run(asked.sql, asked), forwarded];
  });

  function start(sql) {
    document.getElementById('sql').value = draft.sql = sql;
    submit();
  }

  const editor = () => h('section.card.editor',
    h('textarea', {
      id: 'sql', rows: 7, spellcheck: 'false', 'aria-label': 'SQL', placeholder: 'A query, or a statement such as CREATE MATERIALIZED VIEW …',
      oninput: event => { draft.sql = event.target.value; },
      onkeydown: event => { if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) submit(); },
    }),
    h('footer',
      h('button.primary', { id: 'run', 'aria-busy': busy === 'run', onclick: submit }, icon(busy === 'run' ? 'refresh' : 'play'), 'Run'),
      h('span.muted.small', h('kbd', 'Ctrl'), ' ', h('kbd', 'Enter')),
      h('input', { id: 'database', placeholder: 'Database', 'aria-label': 'Database', oninput: event => { draft.database = event.target.value; } }),
      h('button.switch', { role: 'switch', 'aria-checked': draft.multiStage, onclick: () => { draft.multiStage = !draft.multiStage; draw(); } },
        h('span.track'), 'Multi-stage engine')));

  function planCard() {
    const used = result.reply.materializedView;
    if (result.outcome === 'STATEMENT' || used && !used.ranges) return null;
    if (!used) return card('Plan', badge('warn', 'forward', `Forwarded: ${result.outcome}`), h('div.padded', timeBar([{ source: 'base' }]), misses(steps)));
    return card('Plan',
      [
        badge('good', 'check', h('span', 'From ', viewLink(used.view), used.mode !== 'FULL_REWRITE' && ' and the base table')),
        h('button', { id: 'compare', 'aria-busy': busy === 'compare', onclick: compareWithBase }, icon('refresh'), 'Compare with the base table'),
      ],
      h('div.padded', timeBar(used.ranges), base && comparison(result, base)),
      sent(steps));
  }

  const draw = () => visit.show('Console',
    heading('Console', 'Run a query or a statement, and see where the answer came from.'),
    editor(),
    h('div.stack', { role: 'alert' }, failure && notice('bad', h('pre', failure.message))),
    result && [planCard(), resultCard(result)],
    !result && !failure && !busy && blank('prompt', 'Nothing has been run yet', 'Write a query above, or start with one of these.',
      h('div.actions', starters.map(sql => h('button', { onclick: () => start(sql) }, h('code', sql))))));

  draw();
  document.getElementById('database').value = draft.database;
  Object.assign(document.getElementById('sql'), { value: draft.sql }).focus();
}

function resultCard(result) {
  const { rows, reply, took, outcome } = result;
  const figures = [plural(rows.length, 'row'), duration(took), outcome !== 'STATEMENT' && `${whole(reply.numDocsScanned ?? 0)} scanned`];
  return card('Result', h('span.muted', figures.filter(Boolean).join(' · ')),
    rows.length ? h('div.result', table(resultColumns(result), rows.slice(0, mostRows))) : h('p.padded.muted', 'No rows.'),
    rows.length > mostRows && h('p.padded.muted', `Only the first ${whole(mostRows)} rows are shown.`));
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

function misses(steps = []) {
  const unused = steps.filter(([kind]) => kind === 'unused');
  if (!unused.length) return steps.filter(([kind]) => kind === 'FORWARD').map(([, , detail]) => h('p', sentence(detail)));
  return h('ul.ranges', unused.map(([, view, detail]) => h('li', icon('cross'), viewLink(view), h('span.muted', detail))));
}

function sent(steps = []) {
  const queries = steps.filter(([kind]) => kind === 'query');
  return queries.length > 0 && h('details', h('summary', 'The queries of this plan'), queries.map(([, , sql]) => h('div.shape', highlighted(sql))));
}

const verdicts = {
  same: ['good', 'The same answer as the base table.'],
  reordered: ['good', 'The same rows as the base table, in another order. Only ORDER BY fixes one, and ties may fall either way.'],
  different: ['bad', 'The answers differ. That is expected only if the table changed between the two runs, a LIMIT cuts through ties or unordered rows, a percentile is approximate, or the view allows staleness.'],
};

function comparison(through, base) {
  const slowest = Math.max(through.took, base.took);
  const line = (label, { took, reply }) =>
    h('div.race', h('span', label), meter(took / slowest), h('strong', duration(took)), h('span.muted', `${plural(reply.numDocsScanned ?? 0, 'row')} scanned`));
  return h('div.comparison', notice(...verdicts[compare(through, base)]), line('Through views', through), line('Base table', base));
}
