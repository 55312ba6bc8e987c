// A view's buckets as strips of bars. Where there are too many for one strip, a bar stands
// for a run of them, and the chosen run opens in a strip of its own.
import { h } from './dom.js';
import { instant, plural, sentence, sum, whole } from './format.js';
import { badge, card, facts, icon, when } from './widgets.js';

const mostBars = 120;

const isStale = bucket => bucket.state === 'STALE';
const isRetained = bucket => bucket.state === 'RETAINED';
const hasAdded = bucket => bucket.state === 'VALID' && bucket.addedSegmentCount > 0;
const timeless = bucket => bucket.bucketEndMs === bucket.bucketStartMs;

function rangeOf(buckets) {
  return timeless(buckets[0]) ? 'All time' : `${instant(buckets[0].bucketStartMs)} to ${instant(buckets.at(-1).bucketEndMs)}`;
}

function describe(run) {
  const stale = run.filter(isStale).length;
  if (run.length > 1) return `${rangeOf(run)}: ${whole(run.length)} buckets, ${stale ? whole(stale) : 'none'} stale`;
  return `${rangeOf(run)}: ${run[0].state.toLowerCase()}, ${plural(run[0].rows, 'row')}`;
}

export class Timeline {
  // chosenStart outlives buckets that come and go. Until there is one, the first stale bucket shows, or else the newest.
  chosenStart;

  constructor(redraw, rebuild) {
    Object.assign(this, { redraw, rebuild });
  }

  draw(buckets) {
    if (!buckets.length) return card('Buckets', null, h('p.padded.muted', 'No bucket has been built yet.'));
    this.buckets = buckets;
    const stale = buckets.filter(isStale).length;
    this.chosen = [buckets.findIndex(b => b.bucketStartMs === this.chosenStart), buckets.findIndex(isStale), buckets.length - 1].find(i => i >= 0);
    return card('Buckets',
      [
        h('div.legend', h('span', h('i.key.valid'), `${whole(buckets.length - stale)} ${buckets.some(isRetained) ? 'valid or retained' : 'valid'}`),
          buckets.some(hasAdded) && h('span', h('i.key.added'), 'With newer segments'), h('span', h('i.key.stale'), `${whole(stale)} stale`)),
        stale > 1 && h('button', { onclick: () => this.chooseNextStale() }, 'Next stale', icon('forward')),
      ],
      h('div.padded.strips', this.strips(0, buckets.length)),
      this.detail(buckets[this.chosen]));
  }

  choose(index) {
    this.chosenStart = this.buckets[Math.min(Math.max(index, 0), this.buckets.length - 1)].bucketStartMs;
    this.redraw();
  }

  chooseNextStale() {
    const next = this.buckets.findIndex((bucket, i) => i > this.chosen && isStale(bucket));
    this.choose(next >= 0 ? next : this.buckets.findIndex(isStale));
  }

  // strips draws the buckets in [from, to), and then the run that holds the chosen one.
  strips(from, to) {
    const step = Math.ceil((to - from) / mostBars);
    const runs = Array.from({ length: Math.ceil((to - from) / step) }, (_, i) => this.buckets.slice(from + i * step, Math.min(from + (i + 1) * step, to)));
    const open = Math.floor((this.chosen - from) / step);
    const means = runs.map(run => sum(run, bucket => bucket.rows) / run.length);
    const most = Math.max(1, ...means);
    const bars = runs.map((run, i) => h(`button.bar.${run.some(isStale) ? 'stale' : run.some(hasAdded) ? 'added' : 'valid'}`, {
      role: 'radio', 'aria-checked': i === open, tabindex: i === open ? 0 : -1, title: describe(run), 'aria-label': describe(run),
      style: { '--size': means[i] / most }, onclick: () => this.choose(from + i * step + Math.max(run.findIndex(isStale), 0)),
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
    const added = hasAdded(bucket) && `${plural(bucket.addedSegmentCount, 'newer segment')} will be read beside it until the next refresh.`;
    const sources = [
      ['Base rows', whole(bucket.sourceRows)], ['Segments', whole(bucket.segmentCount)], ['Checksum', h('code', bucket.crc.toString(16).padStart(14, '0'))],
    ];
    return h('div.bucket',
      h('div.line', h('strong', rangeOf([bucket])),
        isStale(bucket) ? badge('warn', 'warn', 'Stale') : badge('good', 'check', isRetained(bucket) ? 'Retained' : 'Valid'),
        h('span.muted', bucket.staleBecause ? sentence(bucket.staleBecause) : added),
        !timeless(bucket) && h('button.quiet', { onclick: () => this.rebuild(bucket) }, icon('refresh'), 'Rebuild')),
      facts([
        ['Rows', whole(bucket.rows)], ...(bucket.segmentCount > 0 ? sources : []), ['Last refresh', when(bucket.lastRefreshTime)],
      ]));
  }
}
