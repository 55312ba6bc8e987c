// One view: its buckets, its definition, and what can be done to it.
import { get, quoted, run } from './api.js';
import { openInConsole } from './console.js';
import { h } from './dom.js';
import { compact, instant, percent, plural, sentence, whole } from './format.js';
import { Timeline } from './timeline.js';
import { period, stateBadge, watermark } from './views.js';
import { blank, card, codeBlock, dialog, facts, heading, hitsChart, icon, meter, notice, tile, toast, waiting, when } from './widgets.js';

export function viewPage(visit, name) {
  const target = `MATERIALIZED VIEW ${quoted(name)}`;
  const underWay = new Set();
  const back = () => h('a.back', { href: '#/views' }, '← All views');
  const timeline = new Timeline(draw, bucket =>
    act('rebuild', `REFRESH ${target} FROM '${instant(bucket.bucketStartMs)}' TO '${instant(bucket.bucketEndMs)}'`));
  let view;

  async function load() {
    try {
      view = await get(`views/${encodeURIComponent(name)}_OFFLINE?window=${period.chosen}`);
      draw();
    } catch (failure) {
      if (failure.status !== 404 && failure.status !== 400) throw failure;
      visit.show(name, back(), blank('layers', 'No such view', sentence(failure.message)));
    }
  }

  // act runs a statement, unless the same action is still under way.
  async function act(action, statement) {
    if (underWay.has(action)) return;
    underWay.add(action);
    draw();
    try {
      toast('good', (await run(statement)).rows[0][0]);
      await load();
    } catch (failure) {
      toast('bad', failure.message);
    }
    underWay.delete(action);
    draw();
  }

  const drop = () => dialog({
    title: `Drop ${name}?`,
    content: h('p.muted', `Its ${plural(view.rows, 'row')} will be deleted, and queries that name it will fail. This cannot be undone.`),
    action: 'Drop view',
    tone: 'danger',
    async submit() {
      toast('good', (await run(`DROP ${target}`)).rows[0][0]);
      location.hash = '#/views';
    },
  });

  const actions = () => [
    !view.byNameOnly && h('button.switch', {
      id: 'rewriting', role: 'switch', 'aria-checked': view.rewriteEnabled, 'aria-busy': underWay.has('rewriting'),
      onclick: () => act('rewriting', `ALTER ${target} SET PROPERTIES ('rewriteEnabled' = '${!view.rewriteEnabled}')`),
    }, h('span.track'), view.rewriteEnabled ? 'Rewriting on' : 'Rewriting off'),
    h('button', { id: 'pause', 'aria-busy': underWay.has('pause'), onclick: () => act('pause', `ALTER ${target} ${view.paused ? 'RESUME' : 'PAUSE'}`) },
      icon(view.paused ? 'play' : 'pause'), view.paused ? 'Resume' : 'Pause'),
    h('button', { id: 'refresh', 'aria-busy': underWay.has('refresh'), onclick: () => act('refresh', `REFRESH ${target}`) },
      icon('refresh'), underWay.has('refresh') ? 'Refreshing…' : 'Refresh'),
    h('button.risky', { id: 'drop', onclick: drop }, icon('trash'), 'Drop'),
  ];

  function draw() {
    visit.show(name, back(),
      heading([name, stateBadge(view)], `On ${view.baseTables.join(', ')}${view.grain ? `, with a grain of ${view.grain}` : ''}`, actions()),
      h('div.stack', messages(view)),
      tiles(view),
      timeline.draw(view.runtime.partitions ?? []),
      h('div.pair',
        card('Definition', h('button.quiet', { onclick: () => openInConsole(view.statement) }, icon('prompt'), 'Open in the console'), codeBlock(view.statement)),
        view.byNameOnly ? card('Reading', null, reading(view)) : card('Hits', period.control(load), use(view))));
  }

  visit.show(name, back(), waiting('Loading the view…'));
  visit.poll(load, 1000);
}

const mostErrors = 5;

function messages(view) {
  const { errors = [], progress } = view.runtime;
  return [
    view.problem && !errors.includes(view.problem) && notice('bad', sentence(view.problem)),
    errors.length > 0 && notice(view.health === 'failing' ? 'bad' : 'warn', h('strong', 'Recent errors. Builds are retried.'),
      h('ul', errors.slice(0, mostErrors).map(error => h('li', error)), errors.length > mostErrors && h('li', `and ${whole(errors.length - mostErrors)} more`))),
    progress && h('div.card.progress', { role: 'progressbar', 'aria-label': 'Build', 'aria-valuenow': progress.done, 'aria-valuemax': progress.total },
      h('span.spinner'), `Building: ${whole(progress.done)} of ${plural(progress.total, 'bucket')}`, meter(progress.done / progress.total)),
  ];
}

const tiles = view => h('div.tiles',
  tile('Watermark', watermark(view), ['Last refresh: ', when(view.lastRefreshTime)]),
  tile('Size', [compact(view.rows), h('small', ' rows')], view.sourceRows ? `${percent(view.rows, view.sourceRows)} of ${compact(view.sourceRows)} base rows` : ''),
  !view.byNameOnly && [
    tile('Hit rate', percent(view.usage.hits, view.usage.queries), `${whole(view.usage.hits)} of ${plural(view.usage.queries, 'query', 'queries')} on its table`),
    tile('Rows saved', compact(view.usage.rowsSaved), `In ${period.words}`),
  ]);

const upkeep = view => facts([['Schedule', view.schedule || 'The default'], ['Stored in', h('code', view.storage)]]);

const reading = view => h('div.padded',
  h('p', 'Queries read this view by its name. Its rows cannot be merged, so queries on its tables are not rewritten to use it.'),
  view.division && h('p.muted', `Why it has these buckets: ${view.division}.`),
  upkeep(view));

const use = view => h('div.padded.use',
  hitsChart(view.usage),
  h('div.axis', h('span', period.chosen === 'hour' ? '1 hour ago' : '24 hours ago'), h('span', 'now')),
  h('div.legend', h('span', h('i.key.hit'), 'Answered by this view'), h('span', h('i.key.other'), 'Other queries on its table')),
  upkeep(view));
