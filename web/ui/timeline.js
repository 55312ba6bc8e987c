// A view's buckets as strips of bars. Where there are too many for one strip, a bar stands
// for a run of them, and the chosen run opens in a strip of its own. Time that has no bucket keeps its room.
import { h } from './dom.js';
import { instant, plural, sentence, sum, whole } from './format.js';
import { badge, card, facts, icon, when } from './widgets.js';

const mostBars = 120;

const isStale = bucket => bucket.state === 'STALE';
const isMissing = bucket => bucket.state === 'MISSING';
const isVoid = bucket => bucket.state === 'VOID';
const needsWork = bucket => isStale(bucket) || isMissing(bucket);
const isRetained = bucket => bucket.state === 'RETAINED';
const hasAdded = bucket => bucket.state === 'VALID' && bucket.addedSegmentCount > 0;
const timeless = bucket => bucket.bucketEndMs === bucket.bucketStartMs;

function rangeOf(buckets) {
  return timeless(buckets[0]) ? 'All time' : `${instant(buckets[0].bucketStartMs)} to ${instant(buckets.at(-1).bucketEndMs)}`;
}

function describe(run) {
  const [stale, missing] = [run.filter(isStale).length, run.filter(isMissing).length];
  if (run.every(isVoid)) return `${rangeOf(run)}: no bucket`;
  if (run.length > 1) return `${rangeOf(run)}: ${stale ? whole(stale) : 'none'} stale, ${missing ? whole(missing) : 'none'} to build`;
  return `${rangeOf(run)}: ${missing ? 'not built' : `${run[0].state.toLowerCase()}, ${plural(run[0].rows, 'row')}`}`;
}

const kindOf = run => (run.some(isStale) ? 'stale' : run.some(isMissing) ? 'missing' : run.every(isVoid) ? 'void' : run.some(hasAdded) ? 'added' : 'valid');

// mostVoids bounds the room of one gap, so that a stray row from 1970 does not squeeze out the rest.
const mostVoids = 30;

// inTimeOrder lists the built buckets, the missing ones, and voids for the time between them.
function inTimeOrder(built, missing) {
  const known = [...built, ...missing.map(span => ({ ...span, state: 'MISSING', rows: 0 }))].sort((a, b) => a.bucketStartMs - b.bucketStartMs);
  return known.flatMap((bucket, i) => {
    const from = known[i - 1]?.bucketEndMs ?? bucket.bucketStartMs;
    const gap = bucket.bucketStartMs - from;
    const count = gap > 0 ? Math.min(Math.max(Math.round(gap / (bucket.bucketEndMs - bucket.bucketStartMs)), 1), mostVoids) : 0;
    const edge = n => from + Math.round((gap * n) / count);
    return [...Array.from({ length: count }, (_, n) => ({ state: 'VOID', rows: 0, bucketStartMs: edge(n), bucketEndMs: edge(n + 1) })), bucket];
  });
}

export class Timeline {
  // chosenStart outlives buckets that come and go. Until there is one, the first that needs building shows, or else the newest.
  chosenStart;

  // rebuildButton gives the control that builds a bucket.
  constructor(redraw, rebuildButton = () => null) {
    Object.assign(this, { redraw, rebuildButton });
  }

  draw(built, missing = []) {
    const buckets = inTimeOrder(built, missing);
    if (!buckets.length) return card('Buckets', null, h('p.padded.muted', 'No bucket has been built yet.'));
    this.buckets = buckets;
    const stale = built.filter(isStale).length;
    this.chosen = [buckets.findIndex(b => b.bucketStartMs === this.chosenStart), buckets.findIndex(needsWork), buckets.length - 1].find(i => i >= 0);
    return card('Buckets',
      [
        h('div.legend', h('span', h('i.key.valid'), `${whole(built.length - stale)} ${built.some(isRetained) ? 'valid or retained' : 'valid'}`),
          built.some(hasAdded) && h('span', h('i.key.added'), 'With newer segments'), h('span', h('i.key.stale'), `${whole(stale)} stale`),
          missing.length > 0 && h('span', h('i.key.missing'), `${whole(missing.length)} not built`)),
        stale + missing.length > 1 && h('button', { onclick: () => this.chooseNextToBuild() }, 'Next to build', icon('forward')),
      ],
      h('div.padded.strips', this.strips(0, buckets.length)),
      this.detail(buckets[this.chosen]));
  }

  choose(index) {
    this.chosenStart = this.buckets[Math.min(Math.max(index, 0), this.buckets.length - 1)].bucketStartMs;
    this.redraw();
  }

  chooseNextToBuild() {
    const next = this.buckets.findIndex((bucket, i) => i > this.chosen && needsWork(bucket));
    this.choose(next >= 0 ? next : this.buckets.findIndex(needsWork));
  }

  // strips draws the buckets in [from, to), and then the run that holds the chosen one.
  strips(from, to) {
    const step = Math.ceil((to - from) / mostBars);
    const runs = Array.from({ length: Math.ceil((to - from) / step) }, (_, i) => this.buckets.slice(from + i * step, Math.min(from + (i + 1) * step, to)));
    const open = Math.floor((this.chosen - from) / step);
    const means = runs.map(run => sum(run, bucket => bucket.rows) / run.length);
    const most = Math.max(1, ...means);
    const bars = runs.map((run, i) => h(`button.bar.${kindOf(run)}`, {
      role: 'radio', 'aria-checked': i === open, tabindex: i === open ? 0 : -1, title: describe(run), 'aria-label': describe(run),
      style: { '--size': means[i] / most }, onclick: () => this.choose(from + i * step + Math.max(run.findIndex(needsWork), 0)),
    }));
    const [first, last] = [this.buckets[from], this.buckets[to - 1]];
    return [
      h('div', { style: { 'max-width': `${Math.max(runs.length * 72, 360)}px` } },
        h('div.strip', { role: 'radiogroup', 'aria-label': `Buckets, ${rangeOf([first, last])}`, onkeydown: event => this.onKey(event, step, from, to) }, bars),
        !timeless(first) && h('div.axis', h('span', instant(first.bucketStartMs)),
          step > 1 && h('span', `Each bar is ${whole(step)} buckets, and is stale if any of them is`), h('span', instant(last.bucketEndMs)))),
      step > 1 && this.strips(from + open * step, Math.min(from + (open + 1) * step, to)),
    ];
  }

  onKey(event, step, from, to) {
    const index = { ArrowLeft: this.chosen - step, ArrowRight: this.chosen + step, Home: from, End: to - 1 }[event.key];
    if (index === undefined) return;
    event.preventDefault();
    const strip = event.currentTarget;
    this.choose(index);
    strip.querySelector('[aria-checked=true]').focus();
  }

  detail(bucket) {
    const line = (...rest) => h('div.line', h('strong', rangeOf([bucket])), rest);
    if (isVoid(bucket)) return h('div.bucket', line(h('span.muted', 'No bucket is due for this time.')));
    if (isMissing(bucket)) {
      return h('div.bucket', line(badge('warn', 'ring', 'Not built'), h('span.muted', 'The base table has rows for this time.')));
    }
    const added = hasAdded(bucket) && `${plural(bucket.addedSegmentCount, 'newer segment')} will be read beside it until the next refresh.`;
    const sources = [
      ['Base rows', whole(bucket.sourceRows)], ['Segments', whole(bucket.segmentCount)], ['Checksum', h('code', bucket.crc.toString(16).padStart(14, '0'))],
    ];
    return h('div.bucket',
      line(
        isStale(bucket) ? badge('warn', 'warn', 'Stale') : badge('good', 'check', isRetained(bucket) ? 'Retained' : 'Valid'),
        h('span.muted', bucket.staleBecause ? sentence(bucket.staleBecause) : added),
        !timeless(bucket) && this.rebuildButton(bucket)),
      facts([
        ['Rows', whole(bucket.rows)], ...(bucket.segmentCount > 0 ? sources : []), ['Last refresh', when(bucket.lastRefreshTime)],
      ]));
  }
}
