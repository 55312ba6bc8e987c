// Writes numbers and times for people. Times are in UTC, as buckets are.

export const none = '–';

export const whole = n => n.toLocaleString('en-US');

export const compact = n => n.toLocaleString('en-US', { notation: 'compact', maximumSignificantDigits: 3 });

export const plural = (n, one, many = `${one}s`) => `${whole(n)} ${n === 1 ? one : many}`;

// percent never rounds a little to nothing, nor nearly all to all.
export function percent(part, total) {
  if (!total) return none;
  const share = (100 * part) / total;
  if (share > 0 && share < 0.1) return '<0.1%';
  if (share > 99.9 && share < 100) return '>99.9%';
  return `${Number(share.toFixed(share < 10 || share > 99 ? 1 : 0))}%`;
}

export function duration(millis) {
  if (millis < 0) return `−${duration(-millis)}`;
  if (millis < 1000) return `${Number(millis.toFixed(millis < 10 ? 1 : 0))} ms`;
  if (millis < 120_000) return `${(millis / 1000).toFixed(1)} s`;
  if (millis < 7_200_000) return `${Math.round(millis / 60_000)} min`;
  return millis < 172_800_000 ? `${(millis / 3_600_000).toFixed(1)} h` : `${Math.round(millis / 86_400_000)} d`;
}

export const nanos = n => duration(n / 1e6);

export function bytes(n) {
  if (n === null) return 'Unknown';
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  const size = n / 1024 ** power;
  return `${Number(size.toFixed(size < 10 ? 1 : 0))} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

// instant leaves out the parts of a time that are zero.
export function instant(millis) {
  const date = new Date(millis);
  if (Number.isNaN(date.getTime())) return String(millis);
  return date.toISOString().replace('T', ' ').replace(/(:00)?\.000Z$|Z$/, '').replace(/ 00:00$/, '');
}

export function ago(millis) {
  if (!millis) return 'never';
  const seconds = (Date.now() - millis) / 1000;
  for (const [unit, length] of [['d', 86_400], ['h', 3600], ['min', 60]]) {
    if (seconds >= length) return `${Math.floor(seconds / length)} ${unit} ago`;
  }
  return seconds < 5 ? 'just now' : `${Math.floor(seconds)} s ago`;
}

// sentence leaves a first word that looks like a name as it is.
export const sentence = text => text.replace(/^[a-z](?=[a-z]*\s)/, first => first.toUpperCase()) + (/[.?]$/.test(text) ? '' : '.');

export const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
