// Compares two answers as Decant's promise does: sums of doubles may differ by the order of addition.

const inexact = new Set(['FLOAT', 'DOUBLE']);

// compare gives 'same', 'reordered' or 'different'.
export function compare(a, b) {
  if (JSON.stringify([a.names, a.types, a.rows.length]) !== JSON.stringify([b.names, b.types, b.rows.length])) return 'different';
  const loose = (value, i) => inexact.has(a.types[i]) && typeof value === 'number';
  const sameCell = (x, y, i) =>
    (loose(x, i) && loose(y, i) ? Math.abs(x - y) <= 1e-9 * Math.max(Math.abs(x), Math.abs(y)) : JSON.stringify(x) === JSON.stringify(y));
  const sameRows = (xs, ys) => xs.every((row, r) => row.every((cell, i) => sameCell(cell, ys[r][i], i)));
  if (sameRows(a.rows, b.rows)) return 'same';

  const sorted = rows => rows
    .map(row => ({ row, key: JSON.stringify([row.filter((cell, i) => !loose(cell, i)), row.filter(loose).map(cell => cell.toPrecision(8))]) }))
    .sort((x, y) => (x.key > y.key) - (x.key < y.key))
    .map(({ row }) => row);
  return sameRows(sorted(a.rows), sorted(b.rows)) ? 'reordered' : 'different';
}
