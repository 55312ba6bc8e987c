// The pieces that several pages share.
import { Exact } from './api.js';
import { h } from './dom.js';
import { ago, instant, plural, sentence } from './format.js';

const paths = {
  check: 'M3 8.5l3.2 3.2L13 4.5',
  warn: 'M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1',
  cross: 'M4 4l8 8M12 4l-8 8',
  pause: 'M5.5 3.5v9M10.5 3.5v9',
  play: 'M5 3l8 5-8 5z',
  refresh: 'M13.3 9A5.4 5.4 0 1 1 12 4.3L13.5 6M13.5 2.5V6H10',
  ring: 'M8 3a5 5 0 1 0 0 10A5 5 0 0 0 8 3z',
  forward: 'M2.5 8h11M9.5 4l4 4-4 4',
  plus: 'M8 3v10M3 8h10',
  trash: 'M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.7 9h6.6l.7-9',
  layers: 'M8 2l6 3-6 3-6-3zM2 8l6 3 6-3M2 11l6 3 6-3',
  pulse: 'M1.5 8h3l2-5 3 10 2-5h3',
  bulb: 'M6 14h4M6 11.5c0-2-2-2.5-2-5.5a4 4 0 0 1 8 0c0 3-2 3.5-2 5.5z',
  table: 'M2.5 3h11v10h-11zM2.5 6.5h11M6.5 6.5V13',
  prompt: 'M3 4l4 4-4 4M8.5 12.5H13',
  theme: 'M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM8 2v12M10 2.5v11M12 3.7v8.6',
};

export const icon = name => h('svg.icon', { viewBox: '0 0 16 16', 'aria-hidden': true }, h('path', { d: paths[name] }));

// badge shows a state by its word and its sign as well as its tone: good, warn, bad, busy or plain.
export const badge = (tone, sign, ...text) => h(`span.badge.${tone}`, icon(sign), text);

export const notice = (tone, ...content) => h(`div.notice.${tone}`, icon(tone === 'good' ? 'check' : 'warn'), h('div', content));

export const heading = (title, about, ...actions) =>
  h('div.heading', h('div', h('h1', title), h('p.muted', about)), h('div.actions', actions));

export const card = (title, aside, ...content) =>
  h('section.card', h('header', h('h2', title), h('div.actions', aside)), content);

export const tile = (label, value, note) => h('div.card.tile', h('div.label', label), h('div.value', value), h('div.muted', note));

export const facts = pairs => h('dl.facts', pairs.map(([term, value]) => h('div', h('dt', term), h('dd', value))));

export const blank = (sign, title, text, ...rest) => h('div.card.blank', icon(sign), h('h2', title), h('p.muted', text), rest);

export const waiting = text => h('div.card.blank', h('span.spinner'), h('p.muted', text));

export const when = millis => h('span', { title: millis ? `${instant(millis)} UTC` : null }, ago(millis));

export const viewLink = name => h('a', { href: `#/views/${encodeURIComponent(name)}` }, name);

export const twoLines = (first, second) => [h('div', first), h('div.muted.small', second)];

export const meter = share => h('span.meter', { 'aria-hidden': true }, h('span', { style: { width: `${100 * share}%` } }));

export const choice = (label, options, chosen, choose) =>
  h('div.choice', { role: 'group', 'aria-label': label },
    Object.entries(options).map(([value, text]) => h('button', { 'aria-pressed': value === chosen, onclick: () => choose(value) }, text)));

// firstClick ignores the second click of a double click, which would undo what a toggle's first has done.
export const firstClick = handler => event => event.detail <= 1 && handler();

// table takes columns of { name, cell, number }. Each cell knows its column's name, for a phone to show.
export function table(columns, rows) {
  const align = column => (column.number ? '.number' : '');
  return h('div.scroll', { tabindex: 0 }, h('table',
    h('thead', h('tr', columns.map(column => h(`th${align(column)}`, { scope: 'col' }, column.name)))),
    h('tbody', rows.map(row => h('tr', columns.map(column => h(`td${align(column)}`, { 'data-name': column.name }, column.cell(row))))))));
}

// stacking has the rows of a card's table become blocks on a phone.
export function stacking(element) {
  element.classList.add('stacks');
  return element;
}

const numeric = new Set(['INT', 'LONG', 'FLOAT', 'DOUBLE', 'BIG_DECIMAL']);

function cellText(value) {
  if (value === null) return h('span.muted', 'null');
  return typeof value === 'object' && !(value instanceof Exact) ? JSON.stringify(value) : String(value);
}

export const resultColumns = ({ names, types }) =>
  names.map((name, i) => ({ name, number: numeric.has(types[i]), cell: row => cellText(row[i]) }));

const token = /('(?:[^']|'')*')|("(?:[^"]|"")*")|\b(SELECT|FROM|WHERE|GROUP BY|ORDER BY|HAVING|LIMIT|AS|AND|OR|NOT|IN|IS|NULL|LIKE|BETWEEN|CASE|WHEN|THEN|ELSE|END|JOIN|ON|WITH|DISTINCT|FILTER|DESC|CREATE|MATERIALIZED|VIEW|PROPERTIES|REFRESH)\b|(\?)/gi;

export function highlighted(sql) {
  const parts = [];
  let end = 0;
  for (const match of sql.matchAll(token)) {
    const kind = ['string', 'name', 'keyword', 'dropped'][match.slice(1).findIndex(Boolean)];
    parts.push(sql.slice(end, match.index), h(`span.sql-${kind}`, match[0]));
    end = match.index + match[0].length;
  }
  return h('code', parts, sql.slice(end));
}

export const codeBlock = sql => h('pre.code', { tabindex: 0 }, highlighted(sql));

// hitsChart draws, for each step of time, the queries on a view's table and those that it answered.
export function hitsChart(usage) {
  const most = Math.max(1, ...usage.steps.map(step => step.queries));
  const label = ({ hits, queries }) => `${plural(hits, 'hit')} of ${plural(queries, 'query', 'queries')}`;
  return h('div.chart', { role: 'img', 'aria-label': label(usage) }, usage.steps.map(step =>
    h('span', { title: label(step), style: { '--all': step.queries / most, '--hits': step.hits / most } })));
}

export function toast(tone, text) {
  const element = notice(tone, sentence(text));
  element.append(h('button.quiet', { 'aria-label': 'Dismiss', onclick: () => element.remove() }, icon('cross')));
  document.getElementById('toasts').append(element);
  if (tone === 'good') setTimeout(() => element.remove(), 4000);
}

// dialog asks for something. It stays open, and shows why, if submit throws.
export function dialog({ title, content, action, tone = 'primary', submit }) {
  const problem = h('div', { role: 'alert' });
  const confirm = h(`button.${tone}`, action);
  const onsubmit = async event => {
    event.preventDefault();
    confirm.disabled = true;
    try {
      await submit(Object.fromEntries(new FormData(event.target)));
      element.close();
    } catch (failure) {
      problem.replaceChildren(notice('bad', sentence(failure.message)));
    }
    confirm.disabled = false;
  };
  const element = h('dialog', { 'aria-label': title, onclose: () => element.remove() },
    h('form', { onsubmit }, h('h2', title), content, problem,
      h('div.actions', h('button', { type: 'button', onclick: () => element.close() }, 'Cancel'), confirm)));
  document.body.append(element);
  element.showModal();
}
