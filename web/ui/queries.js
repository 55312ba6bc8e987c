// Recent traffic by shape, with the view that answered or the reason why none did.
import { openInConsole } from './console.js';
import { h } from './dom.js';
import { duration, nanos, percent, plural, sentence, whole } from './format.js';
import { badge, blank, choice, heading, highlighted, icon, meter, notice, table, tile, viewLink, waiting, when } from './widgets.js';

const millis = shape => shape.tookNanos / 1e6;

export function queriesPage(visit) {
  const opened = new Set();
  let log;
  let [filter, search] = ['all', ''];

  function text(shape) {
    const long = shape.text.length > 150;
    const open = !long || opened.has(shape.text);
    const toggle = () => {
      if (!opened.delete(shape.text)) opened.add(shape.text);
      draw();
    };
    return [
      h(open ? 'div.shape' : 'div.shape.clamped', highlighted(shape.text)),
      h('div.muted.small.line', shape.tables.join(', '), /multistageEngine=true/i.test(shape.options) && ' · multi-stage', ' · ', when(shape.seenMs),
        long && h('button.link', { 'aria-expanded': open, onclick: toggle }, open ? 'Show less' : 'Show all'),
        h('button.link', { onclick: () => openInConsole(shape.template, shape.database) }, shape.text.includes('?') ? 'Fill in and run' : 'Open in the console')),
    ];
  }

  function outcome(shape) {
    if (shape.view) {
      const view = shape.view === '?' ? 'A view that is gone, or not yours to see' : viewLink(shape.view);
      return [badge('good', 'check', view), shape.missed > 0 && h('div.muted.small', `${whole(shape.missed)} earlier missed`)];
    }
    const { Meaning, Remedy } = log.reasons.find(reason => reason.Code === shape.reason) ?? {};
    return [badge('warn', 'forward', shape.reason), h('div.muted.small.why', shape.detail ? sentence(shape.detail) : Meaning, ' ', Remedy)];
  }

  function list() {
    const longest = Math.max(1, ...log.shapes.map(millis));
    const { shapes, matching } = log;
    return h('section.card.queries.stacks',
      h('header',
        choice('Show', { all: 'All', missed: 'Missed', hit: 'From views' }, filter, value => { filter = value; reload(); }),
        h('input', { type: 'search', placeholder: 'Find a table, column or reason', 'aria-label': 'Find', oninput: event => { search = event.target.value; reload(); } })),
      shapes.length === 0 ? h('p.padded.muted', 'No shape matches.') : table([
        { name: 'Shape', cell: text },
        { name: 'Count', number: true, cell: shape => whole(shape.count) },
        { name: 'Mean', number: true, cell: shape => duration(millis(shape) / shape.count) },
        { name: 'Total time', number: true, cell: shape => [duration(millis(shape)), meter(millis(shape) / longest)] },
        { name: 'Latest answer', cell: outcome },
      ], shapes),
      matching > shapes.length && h('p.padded.muted', `The first ${whole(shapes.length)} of ${plural(matching, 'shape')} are listed. The search covers all.`));
  }

  function body() {
    const { shapes, queries: count, missed, missingShapes, missingNanos } = log.totals;
    if (!shapes) {
      return blank('pulse', 'No queries yet', 'Point a dashboard at Decant in place of the broker, and its queries will appear here.',
        h('a.button', { href: '#/console' }, icon('prompt'), 'Run one in the console'));
    }
    return [
      h('div.tiles',
        tile('Queries', whole(count), `In ${plural(shapes, 'shape')}`),
        tile('From views', percent(count - missed, count), plural(count - missed, 'query', 'queries')),
        tile('Forwarded', percent(missed, count), plural(missed, 'query', 'queries')),
        tile('Time on shapes that miss', nanos(missingNanos), plural(missingShapes, 'shape'))),
      h('div.stack',
        log.full && notice('warn', 'Decant has met more shapes than it keeps. The figures leave out the rare ones that it has forgotten.'),
        log.uncounted > 0 && notice('warn', `${plural(log.uncounted, 'query', 'queries')} came too fast to be counted.`)),
      list(),
    ];
  }

  const draw = () => visit.show('Queries',
    heading('Queries', 'Recent traffic by shape, without its values. The shapes that took the most time come first.',
      log?.totals.missingShapes > 0 && h('a.button.primary', { href: '#/advisor' }, icon('bulb'), 'Find views for the misses')),
    log ? body() : waiting('Loading queries…'));

  async function load() {
    log = await visit.look(`queries?${new URLSearchParams({ show: filter, find: search })}`) ?? log;
    draw();
  }

  const reload = () => load().catch(draw); // the next poll reports a failure

  draw();
  visit.poll(load, 3000);
}
