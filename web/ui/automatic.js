// The views that Decant makes by itself, and each decision with its reason.
import { look, quoted, run } from './api.js';
import { h } from './dom.js';
import { bytes, duration, none, plural, sum } from './format.js';
import { badge, blank, card, codeBlock, dialog, heading, highlighted, icon, stacking, table, tile, toast, viewLink, when } from './widgets.js';

const states = {
  building: ['busy', 'refresh', 'Building'],
  checking: ['busy', 'refresh', 'Being checked'],
  in_use: ['good', 'check', 'In use'],
  forbidden: ['plain', 'cross', 'Forbidden'],
};

const actions = {
  create: ['busy', 'plus', 'Created'],
  widen: ['busy', 'plus', 'Widened'],
  merge: ['busy', 'layers', 'Merged'],
  use: ['good', 'check', 'Put to use'],
  drop: ['warn', 'trash', 'Dropped'],
  decline: ['plain', 'ring', 'Declined'],
  keep: ['plain', 'check', 'Kept'],
  forbid: ['plain', 'cross', 'Forbidden'],
  allow: ['plain', 'play', 'Allowed'],
};

const rulings = {
  Keep: 'It becomes a view like any that you create. Decant never drops it, and it no longer counts towards the budget.',
  Forbid: 'It is dropped now. Until you allow it again, Decant makes no view for its queries, which go to the broker.',
  Allow: 'Decant may make it again, if its queries still call for it.',
};

export function automaticPage(visit) {
  async function load() {
    const reply = await look('automatic');
    visit.show('Automatic views',
      heading('Automatic views', 'The views that Decant makes and drops by itself, from the queries that it sees.'),
      reply.budgetBytes ? totals(reply) : blank('bulb', 'Automatic views are off', 'Start Decant with --auto-views and a size, such as 20GiB.'),
      reply.views.length > 0 && stacking(card('Views', null, viewList(reply.views, rule))),
      reply.decisions.length > 0 && card('Decisions', null, h('ol.decisions', reply.decisions.map(decision))),
      reply.budgetBytes > 0 && reply.decisions.length === 0 && blank('pulse', 'No decision yet',
        'A view is considered once a shape of query has missed three times, over a minute or more.'));
  }

  const rule = (ruling, name) => dialog({
    title: `${ruling} ${name}?`,
    action: ruling,
    tone: ruling === 'Forbid' ? 'danger' : 'primary',
    content: h('p.muted', rulings[ruling]),
    async submit() {
      toast('good', (await run(`ALTER AUTOMATIC VIEW ${quoted(name)} ${ruling.toUpperCase()}`)).rows[0][0]);
      await load();
    },
  });

  visit.poll(load, 5000);
}

function totals({ budgetBytes, views }) {
  const inUse = views.filter(view => view.state === 'in_use');
  return h('div.tiles',
    tile('Storage', bytes(sum(views, view => view.diskBytes)), `Of a budget of ${bytes(budgetBytes)}, for the tables that you may read`),
    tile('Time saved', duration(sum(inUse, view => view.dailySavingMs)), `In about the last day, by ${plural(inUse.length, 'view')}`),
    tile('Cost', duration(sum(inUse, view => view.dailyCostMs)), 'For a day of upkeep and storage'));
}

function viewList(views, rule) {
  const figure = text => view => (view.state === 'forbidden' ? none : text(view));
  const button = (ruling, sign, view) => h('button', { onclick: () => rule(ruling, view.name) }, icon(sign), ruling);
  return h('div.automatic', table([
    { name: 'View', cell: view => [h('strong', view.state === 'forbidden' ? view.name : viewLink(view.name)), h('div.muted.small', `On ${view.table}`)] },
    { name: 'State', cell: view => badge(...states[view.state]) },
    { name: 'On disk', number: true, cell: figure(view => bytes(view.diskBytes)) },
    { name: 'Saved in a day', number: true, cell: figure(view => duration(view.dailySavingMs)) },
    { name: 'Cost in a day', number: true, cell: figure(view => duration(view.dailyCostMs)) },
    {
      name: 'Your say',
      cell: view => h('div.actions', view.state === 'forbidden' ? button('Allow', 'play', view) : [button('Keep', 'check', view), button('Forbid', 'cross', view)]),
    },
  ], views));
}

// With its id, a decision does not inherit the open details of the one that had its place.
const decision = ({ atMs, action, view, table: base, reason, refusal, statement, shapes = [] }) =>
  h('li', { id: `${atMs}-${action}-${view ?? ''}` },
    h('div.line', badge(...actions[action]), h('strong', view ?? `A shape on ${base}`), h('span.muted.small', when(atMs))),
    h('p', reason),
    refusal && h('p.muted', refusal),
    (statement || shapes.length > 0) && h('details',
      h('summary', statement ? 'The statement and its shapes' : 'The shape'),
      statement && codeBlock(statement),
      shapes.map(shape => h('div.shape', highlighted(shape)))));
