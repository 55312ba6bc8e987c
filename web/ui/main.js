// Chooses the page, keeps it up to date, and runs the masthead.
import { advisorPage } from './advisor.js';
import { account, look, request } from './api.js';
import { automaticPage } from './automatic.js';
import { consolePage } from './console.js';
import { h, render } from './dom.js';
import { sentence } from './format.js';
import { lineagePage } from './lineage.js';
import { queriesPage } from './queries.js';
import { viewPage } from './view.js';
import { viewsPage } from './views.js';
import { blank, dialog, icon, notice } from './widgets.js';

const pages = { views: viewsPage, lineage: lineagePage, queries: queriesPage, advisor: advisorPage, automatic: automaticPage, console: consolePage };
const [main, trouble, accountButton, themeButton] = ['main', '#trouble', '#account', '#theme'].map(s => document.querySelector(s));

// Visit is one stay on a page. Once it has ended, nothing that the page does shows.
class Visit {
  ended = false;
  failure;
  #asked = 0;
  #shown = 0;

  show(title, ...content) {
    if (this.ended) return;
    document.title = `${title} · Decant`;
    render(main, content);
  }

  // look gives nothing if the answer to a later request has come first, so that a page never steps back in time.
  async look(path) {
    const turn = ++this.#asked;
    const reply = await look(path);
    if (turn < this.#shown) return undefined;
    this.#shown = turn;
    return reply;
  }

  // poll keeps the page up to date. Until it has loaded once, a failure takes the page's place.
  poll(load, interval) {
    let loaded = false;
    repeat(interval, () => this.ended, async () => {
      this.failure = await load().then(() => { loaded = true; }, failure => failure);
      if (!loaded) this.show('Not available', blank('warn', 'This page cannot be shown now', 'It loads by itself once the cause above is gone.'));
      drawTrouble();
    });
  }
}

// repeat calls work again and again, less often if it is slow, and not while the tab is hidden.
async function repeat(interval, ended, work) {
  for (let first = true; !ended(); first = false) {
    const began = performance.now();
    if (first || !document.hidden) await work();
    await new Promise(resolve => { setTimeout(resolve, Math.min(Math.max(interval, 4 * (performance.now() - began)), 5000)); });
  }
}

let visit;
let outages = [];

// drawTrouble names each cause once: an outage stands for the failure that it gives the page.
function drawTrouble() {
  const { failure } = visit;
  const explained = [0, 503].includes(failure?.status) && outages.some(outage => outage.total);
  const denied = failure?.status === 401 || failure?.status === 403;
  main.classList.toggle('outdated', Boolean(failure));
  render(trouble,
    outages.map(outage => notice(outage.total ? 'bad' : 'warn', sentence(outage.detail), explained && ' What is shown may be out of date.')),
    failure && !explained && notice('bad', sentence(failure.message), ' ',
      denied ? h('button', { onclick: signIn }, 'Sign in') : 'What is shown may be out of date. Trying again…'));
}

// decoded leaves as it is a name that somebody typed with a bare %.
function decoded(name) {
  try {
    return decodeURIComponent(name);
  } catch {
    return name;
  }
}

function route() {
  const [, section, name] = location.hash.split('/');
  const page = Object.hasOwn(pages, section) ? section : 'views';
  if (visit) visit.ended = true;
  visit = new Visit();
  drawTrouble();
  main.replaceChildren();
  for (const link of document.querySelectorAll('nav a')) link.ariaCurrent = link.hash === `#/${page}` ? 'page' : null;
  accountButton.textContent = account.name ? `Sign out ${account.name}` : 'Sign in';
  if (page === 'views' && name) viewPage(visit, decoded(name));
  else pages[page](visit);
}

function authorizationOf(user, secret) {
  if (user) return `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(`${user}:${secret}`)))}`;
  return secret.includes(' ') ? secret : `Bearer ${secret}`;
}

// refused asks Pinot's newer route first. Where that exists, the older one refuses a user who may read only some tables.
function refused(authorization) {
  const verify = path => request(path, { authorization, signal: AbortSignal.timeout(10_000) });
  return verify('../auth/verify/v2')
    .catch(failure => (failure.status === 404 ? verify('../auth/verify') : Promise.reject(failure)))
    .then(({ reply }) => reply === false, failure => failure.status === 401);
}

function signIn() {
  dialog({
    title: 'Sign in with your Pinot credentials',
    action: 'Sign in',
    content: [
      h('p.muted', 'You see the views and queries of the tables that you may read. The credentials stay in this tab.'),
      h('label', 'User', h('input', { name: 'user', autocomplete: 'username', placeholder: 'Leave empty to use a token' })),
      h('label', 'Password or token', h('input', { name: 'secret', type: 'password', autocomplete: 'current-password', required: true })),
    ],
    async submit({ user, secret }) {
      const authorization = authorizationOf(user.trim(), secret);
      if (await refused(authorization)) throw new Error('Pinot does not accept these credentials');
      account.set(user.trim() || 'token', authorization);
      route();
    },
  });
}

function signOut() {
  account.clear();
  location.reload(); // so that nothing of theirs is left in memory
}

function applyTheme(theme) {
  document.documentElement.style.colorScheme = theme ?? '';
  const dark = theme ? theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  themeButton.title = themeButton.ariaLabel = dark ? 'Use the light theme' : 'Use the dark theme';
  themeButton.onclick = () => {
    localStorage.setItem('decant.theme', dark ? 'light' : 'dark');
    applyTheme(localStorage.getItem('decant.theme'));
  };
}

themeButton.append(icon('theme'));
applyTheme(localStorage.getItem('decant.theme'));
accountButton.onclick = () => (account.name ? signOut() : signIn());
addEventListener('hashchange', () => {
  route();
  if (!main.contains(document.activeElement)) main.focus({ preventScroll: true });
});
route();
repeat(2000, () => false, async () => {
  outages = await look('outages').catch(failure => (visit.failure ? [] : [{ total: true, detail: failure.message }]));
  drawTrouble();
});
if (!account.name) {
  // Without credentials, a guarded cluster would look like one with no views.
  request('../auth/info', { signal: AbortSignal.timeout(10_000) }).then(({ reply }) => reply.workflow !== 'NONE' && signIn(), () => {});
}
