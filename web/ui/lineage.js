// Draws how tables, views and sinks depend on each other. Rows flow from left to right.
import { h } from './dom.js';
import { sum } from './format.js';
import { toneOf, wordFor } from './states.js';
import { blank, heading, icon, viewLink, waiting } from './widgets.js';

const box = { width: 224, height: 54 };
const cell = { width: box.width + 56, height: box.height + 14 };
const signs = { table: 'table', 'materialized view': 'layers', view: 'prompt', sink: 'forward' };

// place puts each node right of all that it reads, and as level with those as the nodes above it allow.
// A line that skips columns takes a row in each, so that it runs behind no node.
function place(nodes) {
  const spots = [];
  const lines = [];
  const all = [];
  const spotAfter = inputs => {
    const spot = { column: Math.max(-1, ...inputs.map(input => input.column)) + 1, inputs, outputs: [] };
    inputs.forEach(input => input.outputs.push(spot));
    all.push(spot);
    return spot;
  };
  for (const node of nodes) {
    const column = Math.max(0, ...node.reads.map(read => spots[read].column));
    const paths = node.reads.map(read => {
      const path = [spots[read]];
      while (path.at(-1).column < column) path.push(spotAfter([path.at(-1)]));
      return path;
    });
    spots.push(spotAfter(paths.map(path => path.at(-1))));
    lines.push(...paths.map(path => [...path, spots.at(-1)]));
  }
  assignRows(all);
  return { spots, lines };
}

// assignRows leaves below each spot the room that its readers will take.
function assignRows(spots) {
  for (const spot of spots.toReversed()) spot.rows = Math.max(1, sum(spot.outputs.filter(output => output.inputs[0] === spot), output => output.rows));
  const wanted = spot => spot.inputs[0]?.row ?? 0;
  for (const [, column] of [...Map.groupBy(spots, spot => spot.column)].sort(([a], [b]) => a - b)) {
    let free = 0;
    for (const spot of column.sort((a, b) => wanted(a) - wanted(b))) {
      spot.row = Math.max(free, wanted(spot));
      free = spot.row + spot.rows;
    }
  }
}

function lineThrough(path) {
  const middle = spot => spot.row * cell.height + box.height / 2;
  const bend = (cell.width - box.width) / 2;
  const curves = path.slice(1).map((to, i) => {
    const x = to.column * cell.width;
    return `H${x - 2 * bend}C${x - bend} ${middle(path[i])} ${x - bend} ${middle(to)} ${x} ${middle(to)}`;
  });
  return h('path', { d: `M${path[0].column * cell.width + box.width} ${middle(path[0])}${curves.join('')}m-6 -4l6 4l-6 4` });
}

const pixels = sizes => Object.fromEntries(Object.entries(sizes).map(([property, n]) => [property, `${n}px`]));

// lineage draws nodes, each of which comes after those that it reads. It marks the view named current.
export function lineage(nodes, current) {
  const { spots, lines } = place(nodes);
  const extent = (axis, side) => Math.max(0, ...[...spots, ...lines.flat()].map(spot => spot[axis])) * cell[side] + box[side];
  const size = { width: extent('column', 'width'), height: extent('row', 'height') };
  const draw = (node, i) => {
    const isView = node.kind === 'materialized view';
    const inputs = node.reads.map(read => nodes[read].name).join(', ');
    return h(node.state ? `div.node.${toneOf(node.state)}` : 'div.node', {
      role: 'listitem', title: inputs ? `${node.name} reads ${inputs}` : node.name, 'aria-current': isView && node.name === current ? true : null,
      style: pixels({ ...box, left: spots[i].column * cell.width, top: spots[i].row * cell.height }),
    },
    h('strong', isView ? viewLink(node.name) : node.name),
    h('span.muted.small', icon(signs[node.kind]), node.kind, node.state && [' · ', h('span.state', wordFor(node.state))]));
  };
  return h('div.scroll', { tabindex: 0 },
    h('div.lineage', { role: 'list', style: pixels(size) }, h('svg', { ...size, 'aria-hidden': true }, lines.map(lineThrough)), nodes.map(draw)));
}

export function lineagePage(visit) {
  let nodes;
  const body = () => (nodes.length ? h('section.card', lineage(nodes)) : blank('layers', 'No views yet', 'Views and sinks appear here with what they read.'));
  const draw = () => visit.show('Lineage',
    heading('Lineage', 'How tables, views and sinks depend on each other. Rows flow from left to right.'),
    nodes ? body() : waiting('Loading…'));
  draw();
  visit.poll(async () => {
    nodes = await visit.look('lineage') ?? nodes;
    draw();
  }, 3000);
}
