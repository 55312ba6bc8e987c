// The views that would save the most, each a click away, and those that nobody uses.
import { get, run } from './api.js';
import { openInConsole } from './console.js';
import { h } from './dom.js';
import { compact, percent, plural, sentence, whole } from './format.js';
import { blank, card, codeBlock, heading, highlighted, icon, meter, notice, stacking, table, toast, viewLink, waiting } from './widgets.js';

export function advisorPage(visit) {
  const progress = new Map(); // 'creating' or 'created', by a proposal's name
  let advice, failure;

  // Advice scans samples of tables, so it is never polled.
  async function load() {
    advice = failure = undefined;
    progress.clear();
    draw();
    await get('advice').then(reply => { advice = reply; }, error => { failure = error; });
    draw();
  }

  async function create({ name, statement }) {
    if (progress.has(name)) return;
    progress.set(name, 'creating');
    draw();
    try {
      toast('good', (await run(statement)).rows[0][0]);
      progress.set(name, 'created');
    } catch (error) {
      toast('bad', error.message);
      progress.delete(name);
    }
    draw();
  }

  function actions(proposal) {
    if (progress.get(proposal.name) === 'created') {
      return h('a.button.created', { href: `#/views/${encodeURIComponent(proposal.name)}` }, icon('check'), 'Created. Watch it build');
    }
    const busy = progress.has(proposal.name);
    return [
      h('button.quiet', { onclick: () => openInConsole(proposal.statement) }, icon('prompt'), 'Edit first'),
      h('button.primary.create', { 'aria-busy': busy, onclick: () => create(proposal) }, icon(busy ? 'refresh' : 'plus'), busy ? 'Creating…' : 'Create view'),
    ];
  }

  function body() {
    if (failure) return notice('bad', sentence(failure.message));
    if (!advice) return waiting('Asking Pinot how large each candidate would be…');
    return [
      advice.skipped.map(({ table: name, why }) => notice('warn', sentence(`Table ${name} was skipped: ${why}`))),
      advice.proposals.map(proposal => card(proposal.name, actions(proposal), details(proposal))),
      advice.proposals.length === 0 && blank('bulb', 'Nothing to propose',
        'No new view would halve the rows that recent queries read. Open the slow dashboard through Decant, and then look again.',
        h('a.button', { href: '#/queries' }, icon('pulse'), 'See recent queries')),
      advice.unused.length > 0 && stacking(card('Views that nobody uses', null,
        table([{ name: 'View', cell: view => h('strong', viewLink(view.name)) }, { name: 'Why', cell: view => sentence(view.why) }], advice.unused))),
      advice.unserved.length > 0 && stacking(card('Queries that no view is proposed for', null,
        table([
          { name: 'Shape', cell: ({ shape }) => h('code', shape) },
          { name: 'Queries', cell: ({ queries }) => String(queries) },
          { name: 'Why', cell: ({ why }) => sentence(why) },
        ], advice.unserved))),
    ];
  }

  const draw = () => visit.show('Advisor',
    heading('Advisor', 'The few views that would save the most for the queries that missed.',
      h('button', { onclick: () => (advice || failure) && load() }, icon('refresh'), 'Look again')),
    body());

  load();
}

const estimate = (label, part, total, note) => h('div.estimate', h('div.label', label), h('div.value', percent(part, total)), meter(part / total), h('div.muted.small', note));

// The size is a share of the table's bytes, or of its rows if the servers did not give those.
const size = proposal => proposal.tableBytes ? [proposal.bytes, proposal.tableBytes] : [proposal.rows, proposal.tableRows];

const details = proposal => [
  h('div.proposal',
    h('div.padded',
      estimate('Estimated saving', proposal.rowsSaved, proposal.rowsAsked, `Of the rows for ${plural(proposal.queries, 'query', 'queries')}`),
      estimate('Estimated size', ...size(proposal), `About ${compact(proposal.rows)} rows, against ${compact(proposal.tableRows)} in ${proposal.table}`)),
    codeBlock(proposal.statement)),
  h('details', h('summary', proposal.shapes.length === 1 ? 'The shape that it serves' : `The ${whole(proposal.shapes.length)} shapes that it serves`),
    proposal.shapes.map(shape => h('div.shape', highlighted(shape)))),
];
