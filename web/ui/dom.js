// Builds and updates the page. Text only ever becomes text nodes and attribute values,
// so nothing that a user wrote can become markup.

const svgTags = new Set(['svg', 'path']);

// h makes an element from 'tag.class.class', optional attributes, and children.
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  const element = svgTags.has(tag) ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  if (classes.length) element.classList.add(...classes);
  element.handlers = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith('on')) element[name] = element.handlers[name] = value;
    else if (name === 'style') Object.entries(value).forEach(([property, v]) => element.style.setProperty(property, v));
    else if (name.startsWith('aria-') ? value != null : shown(value)) element.setAttribute(name, value);
  }
  element.append(...rest.flat(Infinity).filter(shown));
  return element;
}

const shown = value => value != null && value !== false;

// render makes parent hold children. It changes only what differs, so that focus, scrolling
// and selected text outlive an update.
export function render(parent, ...children) {
  patchChildren(parent, h('div', children));
}

function patchChildren(old, fresh) {
  const [have, want] = [[...old.childNodes], [...fresh.childNodes]];
  want.forEach((node, i) => (have[i] ? patch(have[i], node) : old.append(node)));
  have.slice(want.length).forEach(node => node.remove());
}

function patch(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh);
  if (old.nodeType === Node.TEXT_NODE) return old.data === fresh.data || (old.data = fresh.data);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === 'open' || value === old.getAttribute(name)) continue;
    if (name === 'style') old.style.cssText = fresh.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name of Object.keys({ ...old.handlers, ...fresh.handlers })) old[name] = fresh.handlers[name];
  old.handlers = fresh.handlers;
  patchChildren(old, fresh);
}
