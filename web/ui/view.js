// One view: how it stands, its buckets and builds, its definition, and what can be done to it.
import { quoted, run } from './api.js';
import { openInConsole } from './console.js';
import { h } from './dom.js';
import { bytes, compact, duration, instant, none, percent, plural, sentence, whole } from './format.js';
import { lineage } from './lineage.js';
import { stateBadge, toneOf, wordFor } from './states.js';
import { Timeline } from './timeline.js';
import { lag, period, savedTile, sharedNote } from './views.js';
import {
  badge, blank, card, codeBlock, dialog, facts, firstClick, heading, hitsChart, icon, meter, notice, stacking, table, tile, toast, waiting, when,
} from './widgets.js';

export function viewPage(visit, name) {
  const target = `MATERIALIZED VIEW ${quoted(name)}`;
  const underWay = new Set();
  const back = () => h('a.back', { href: '#/views' }, '← All views');
  const timeline = new Timeline(draw, rebuildButton);
  let view;

  async function load() {
    try {
      view = await visit.look(`views/${encodeURIComponent(name)}_OFFLINE?window=${period.chosen}`) ?? view;
      draw();
    } catch (failure) {
      if (failure.status !== 404 && failure.status !== 400) throw failure;
      view = undefined;
      visit.show(name, back(), blank('layers', 'No such view', `There is no materialized view named ${name}.`));
    }
  }

  // act runs a statement, unless the same action is still under way.
  async function act(action, statement) {
    if (underWay.has(action)) return;
    underWay.add(action);
    draw();
    await run(statement).then(({ rows }) => toast('good', rows[0][0]), failure => toast('bad', failure.message));
    await load().catch(() => {}); // the next poll reports it
    underWay.delete(action);
    draw();
  }

  function rebuildButton(bucket) {
    const statement = `REFRESH ${target} FROM '${instant(bucket.bucketStartMs)}' TO '${instant(bucket.bucketEndMs)}'`;
    const busy = underWay.has(statement);
    return h('button.quiet', { id: 'rebuild', 'aria-busy': busy, onclick: () => act(statement, statement) }, icon('refresh'), busy ? 'Rebuilding…' : 'Rebuild');
  }

  // doomed lists the view, and then all that a drop would take with it.
  const doomed = () => view.lineage.slice(view.lineage.findIndex(node => node.kind === 'materialized view' && node.name === view.name));
  const label = node => `${node.kind} ${node.name}${node.keepsHistory ? ', which keeps history' : ''}`;

  function drop() {
    const shown = doomed();
    const readers = shown.slice(1);
    const withHistory = shown.filter(node => node.keepsHistory).map(node => node.name);
    dialog({
      title: `Drop ${name}?`,
      content: [
        h('p.muted', `Its ${plural(view.rows, 'row')} will be deleted, and queries that name it will fail. This cannot be undone.`),
        readers.length > 0 && [h('p', 'These read it, and will be dropped with it:'), h('ul', readers.map(node => h('li', label(node))))],
        withHistory.length > 0 &&
          h('label.check', h('input', { type: 'checkbox', name: 'history' }), `Also discard the history of ${withHistory.join(', ')}, which cannot be built again`),
      ],
      action: readers.length ? `Drop all ${whole(shown.length)}` : 'Drop view',
      tone: 'danger',
      async submit({ history }) {
        await load();
        if (!view || String(doomed().map(label)) !== String(shown.map(label))) {
          throw new Error('The view, or what reads it, has changed since this list was made. Nothing was dropped. Cancel, and look again');
        }
        toast('good', (await run(`DROP ${target}${readers.length ? ' CASCADE' : ''}${history ? ' DISCARD HISTORY' : ''}`)).rows[0][0]);
        location.hash = '#/views';
      },
    });
  }

  const actions = () => [
    !view.byNameOnly && h('button.switch', {
      id: 'rewriting', role: 'switch', 'aria-checked': view.rewriteEnabled, 'aria-busy': underWay.has('rewriting'),
      onclick: firstClick(() => act('rewriting', `ALTER ${target} SET PROPERTIES ('rewriteEnabled' = '${!view.rewriteEnabled}')`)),
    }, h('span.track'), 'Allow rewriting'),
    h('button', { id: 'pause', 'aria-busy': underWay.has('pause'), onclick: firstClick(() => act('pause', `ALTER ${target} ${view.paused ? 'RESUME' : 'PAUSE'}`)) },
      icon(view.paused ? 'play' : 'pause'), view.paused ? 'Resume' : 'Pause'),
    h('button', { id: 'refresh', 'aria-busy': underWay.has('refresh'), onclick: () => act('refresh', `REFRESH ${target}`) },
      icon('refresh'), underWay.has('refresh') ? 'Refreshing…' : 'Refresh'),
    h('button.risky', { id: 'drop', onclick: drop }, icon('trash'), 'Drop'),
  ];

  function draw() {
    if (!view) return;
    visit.show(name, back(),
      heading([name, stateBadge(view.state)], `On ${view.baseTables.join(', ')}${view.grain ? `, with a grain of ${view.grain}` : ''}`, actions()),
      h('div.stack.findings', view.findings.map(finding => findingOf(view, finding)), otherErrors(view)),
      tiles(view),
      timeline.draw(view.runtime.partitions ?? [], view.runtime.missing),
      h('div.pair',
        card('Definition', h('button.quiet', { onclick: () => openInConsole(view.statement) }, icon('prompt'), 'Open in the console'), codeBlock(view.statement)),
        view.byNameOnly ? card('Reading', null, reading(view)) : card('Hits', period.control(load), use(view))),
      builds(view),
      card('Lineage', null, lineage(view.lineage, view.name)),
      sharedNote(view.shared));
  }

  visit.show(name, back(), waiting('Loading the view…'));
  visit.poll(load, 1000);
}

function findingOf({ progress }, { state, detail }) {
  if (state !== 'BUILDING') return notice(toneOf(state), h('strong', `${wordFor(state)}. `), sentence(detail));
  return h('div.card.progress', { role: 'progressbar', 'aria-label': 'Build', 'aria-valuenow': progress?.done, 'aria-valuemax': progress?.total },
    h('span.spinner'), sentence(detail), progress && meter(progress.done / progress.total));
}

const mostErrors = 5;

function otherErrors(view) {
  const errors = (view.runtime.errors ?? []).filter(error => !view.findings.some(finding => finding.detail === error));
  return errors.length > 0 && notice('warn', h('strong', 'These wait to be tried again.'),
    h('ul', errors.slice(0, mostErrors).map(error => h('li', error)), errors.length > mostErrors && h('li', `and ${whole(errors.length - mostErrors)} more`)));
}

const watermark = view => (view.watermarkMs ? instant(view.watermarkMs - (view.grain ? 0 : view.watermarkMs % 60_000)) : none);

const tiles = view => h('div.tiles',
  tile('Lag', lag(view), `Watermark: ${watermark(view)}`),
  tile('Size', [compact(view.rows), h('small', ' rows')], view.sourceRows ? `${percent(view.rows, view.sourceRows)} of ${compact(view.sourceRows)} base rows` : ''),
  tile('On disk', bytes(view.diskBytes), `${bytes(view.memoryBytes)} in memory`),
  !view.byNameOnly && [
    tile('Hit rate', percent(view.usage.hits, view.usage.queries), `${whole(view.usage.hits)} of ${plural(view.usage.queries, 'query', 'queries')} on its table`),
    savedTile(view.usage),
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

function outcomeOf(build) {
  if (build.error) return h('span.error', sentence(build.error));
  return [badge('good', 'check', 'Done'), build.fromCatalog && h('span.muted.small', ' On another instance, or before a restart')];
}

const builds = view => view.runtime.builds.length > 0 && stacking(card('Recent builds',
  h('span.muted.small', `${duration(view.upkeepMs)} of upkeep since this instance started`),
  h('div.builds', table([
    { name: 'Began', cell: build => when(build.beganMs) },
    { name: 'Took', number: true, cell: build => duration(build.tookMs) },
    { name: 'Buckets', number: true, cell: build => whole(build.buckets) },
    { name: 'Outcome', cell: outcomeOf },
  ], view.runtime.builds))));
