// The console's field for SQL, with the numbers of its lines.
import { h } from './dom.js';

// positionIn finds the line and column in one of Decant's errors, or in one of Pinot's.
export function positionIn(message = '') {
  const match = /^(\d+):(\d+): /.exec(message) ?? /line (\d+), column (\d+)/.exec(message);
  return match && { line: Number(match[1]), column: Number(match[2]) };
}

// editor draws the field. Lines are not wrapped, so that each stays beside its number.
export const editor = ({ text, wrongLine, edit, submit }) => h('div.lines',
  h('div.gutter', { id: 'gutter', 'aria-hidden': true }, text.split('\n').map((_, i) => h(i + 1 === wrongLine ? 'div.wrong' : 'div', String(i + 1)))),
  h('textarea', {
    id: 'sql', rows: 7, wrap: 'off', spellcheck: 'false', 'aria-label': 'SQL', placeholder: 'A query, or a statement such as CREATE MATERIALIZED VIEW …',
    oninput: event => edit(event.target.value),
    onscroll: event => { document.getElementById('gutter').scrollTop = event.target.scrollTop; },
    onkeydown: event => { if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) submit(); },
  }));

// goTo puts the caret at a position. A column counts characters, of which some take two places in a string.
export function goTo({ line, column }) {
  const field = document.getElementById('sql');
  const lines = field.value.split('\n');
  const offset = [...lines.slice(0, line - 1), [...lines[line - 1] ?? ''].slice(0, column - 1).join('')].join('\n').length;
  field.setSelectionRange(offset, offset);
  field.focus();
}
