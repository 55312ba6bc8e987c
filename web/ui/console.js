// Runs SQL, and shows the rows, where they came from, and how they compare with the base table's.
import { compare, run } from './api.js';
import { h } from './dom.js';
import { editor, goTo, positionIn } from './editor.js';
import { duration, plural, whole } from './format.js';
import { planCard } from './plan.js';
import { blank, card, heading, icon, notice, resultColumns, table } from './widgets.js';

// The draft and the last answer are kept with the tab, so that they outlive a visit to another page and a reload.
const kept = {
  read: key => JSON.parse(sessionStorage.getItem(`decant.${key}`)),
  write(key, value) {
    try {
      sessionStorage.setItem(`decant.${key}`, JSON.stringify(value ?? null));
    } catch {
      sessionStorage.removeItem(`decant.${key}`); // it is too large, and an older one must not pass for it
    }
  },
};

export function openInConsole(sql, database = '') {
  kept.write('answer', null);
  kept.write('draft', { sql, database, multiStage: false });
  location.hash = '#/console';
}

const mostRows = 1000;
const starters = ['SHOW MATERIALIZED VIEWS', 'SUGGEST MATERIALIZED VIEWS'];
const beforeQuery = /^(?:\s|--[^\n]*\n|\/\*[^]*?\*\/|SET\s[^;]*;)*/i;

export function consolePage(visit) {
  const draft = kept.read('draft') ?? { sql: '', database: '', multiStage: false };
  // An answer has what was asked, the result, and then the plan's steps and a comparison.
  let answer = kept.read('answer');
  let busy, failure;

  function edit(change) {
    kept.write('draft', Object.assign(draft, change));
    draw();
  }

  // attempt cancels what is under way, and does some work in its place.
  async function attempt(action, work) {
    busy?.controller.abort();
    const own = { action, controller: new AbortController() };
    [busy, failure] = [own, undefined];
    const working = work(own.controller.signal);
    draw();
    const error = await working.catch(thrown => thrown);
    if (busy !== own) return;
    [busy, failure] = [undefined, error];
    if (!visit.ended) kept.write('answer', answer);
    draw();
  }

  function submit() {
    const asked = { sql: draft.sql, options: draft.multiStage ? ['useMultistageEngine=true'] : [], database: draft.database.trim() };
    // A double click must not send a statement twice.
    if (!asked.sql.trim() || busy?.action === 'run' && busy.asked === JSON.stringify(asked)) return;
    attempt('run', async signal => {
      busy.asked = JSON.stringify(asked);
      answer = undefined;
      const result = await run(asked.sql, { ...asked, signal });
      const own = { asked, result: { ...result, count: result.rows.length, rows: result.rows.slice(0, mostRows) } };
      answer = own;
      if (result.outcome === 'STATEMENT') return;
      draw();
      // The answer stands without its explanation, which a query that Decant cannot read lacks.
      own.steps = await run(asked.sql.replace(beforeQuery, '$&EXPLAIN REWRITE '), { ...asked, signal }).then(reply => reply.rows, () => []);
    });
  }

  const compareWithBase = () => busy?.action !== 'compare' && attempt('compare', async signal => {
    const own = answer;
    own.comparison = undefined;
    own.comparison = await compare(own.asked.sql, { ...own.asked, signal });
  });

  function start(sql) {
    document.getElementById('sql').value = sql;
    edit({ sql });
    submit();
  }

  const form = () => h('section.card.editor',
    editor({ text: draft.sql, wrongLine: positionIn(failure?.message)?.line, edit: sql => edit({ sql }), submit }),
    h('footer',
      h('button.primary', { id: 'run', 'aria-busy': busy?.action === 'run', onclick: submit }, icon(busy?.action === 'run' ? 'refresh' : 'play'), 'Run'),
      h('span.muted.small', busy ? h('button', { onclick: () => busy.controller.abort() }, icon('cross'), 'Cancel') : [h('kbd', 'Ctrl'), ' ', h('kbd', 'Enter')]),
      h('input', { id: 'database', placeholder: 'Database', 'aria-label': 'Database', oninput: event => edit({ database: event.target.value }) }),
      h('button.switch', { role: 'switch', 'aria-checked': draft.multiStage, onclick: () => edit({ multiStage: !draft.multiStage }) },
        h('span.track'), 'Multi-stage engine')));

  const compareButton = () =>
    h('button', { id: 'compare', 'aria-busy': busy?.action === 'compare', onclick: compareWithBase }, icon('refresh'), 'Compare with the base table');

  const draw = () => visit.show('Console',
    heading('Console', 'Run a query or a statement, and see where the answer came from.'),
    form(),
    h('div.stack', { role: 'alert' }, failure && failureNotice(failure), answer && warningsOf(answer.result.reply).map(text => notice('warn', text))),
    answer && [planCard(answer, compareButton()), resultCard(answer.result)],
    !answer && !failure && !busy && blank('prompt', 'Nothing has been run yet', 'Write a query above, or start with one of these.',
      h('div.actions', starters.map(sql => h('button', { onclick: () => start(sql) }, h('code', sql))))));

  draw();
  document.getElementById('database').value = draft.database;
  Object.assign(document.getElementById('sql'), { value: draft.sql }).focus();
}

function failureNotice({ message }) {
  if (message === 'Cancelled') return notice('warn', 'Cancelled. A statement that Decant had already begun may still take effect.');
  const at = positionIn(message);
  return notice('bad', h('pre', message), at && h('button.link', { onclick: () => goTo(at) }, `Go to line ${at.line}, column ${at.column}`));
}

// warningsOf says what a reply's own fields admit about its rows.
function warningsOf(reply) {
  const causes = [
    reply.numGroupsLimitReached && 'Pinot reached its limit on groups (numGroupsLimitReached), so groups may be missing and totals too low.',
    reply.groupsTrimmed && 'Pinot trimmed groups before merging them (groupsTrimmed), so the result may be inexact.',
    reply.maxRowsInJoinReached && 'Pinot reached its limit on the rows of a join (maxRowsInJoinReached), so rows may be missing.',
    reply.maxRowsInWindowReached && 'Pinot reached its limit on the rows of a window (maxRowsInWindowReached), so rows may be missing.',
    reply.numServersResponded < reply.numServersQueried && `Only ${reply.numServersResponded} of ${reply.numServersQueried} servers answered, so rows may be missing.`,
  ].filter(Boolean);
  return [
    ...(causes.length || !reply.partialResult ? causes : ['Pinot marks this result as partial.']),
    reply.materializedView?.stale && 'Some of these rows are out of date. A stale bucket was read, as maxStaleness or maxStalenessMs allows.',
  ].filter(Boolean);
}

function resultCard(result) {
  const { rows, count, reply, took, outcome } = result;
  const figures = [plural(count, 'row'), duration(took), outcome !== 'STATEMENT' && `${whole(reply.numDocsScanned ?? 0)} scanned`];
  return card('Result', h('span.muted', figures.filter(Boolean).join(' · ')),
    count ? h('div.result', table(resultColumns(result), rows)) : h('p.padded.muted', 'No rows.'),
    count > rows.length && h('p.padded.muted', `Only the first ${whole(rows.length)} rows are shown.`));
}
