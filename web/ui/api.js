// Talks to Decant with the user's own credentials for Pinot, which last as long as the tab.

export const account = {
  get name() { return sessionStorage.getItem('decant.user'); },
  get authorization() { return sessionStorage.getItem('decant.authorization'); },
  set(name, authorization) {
    sessionStorage.setItem('decant.user', name);
    sessionStorage.setItem('decant.authorization', authorization);
  },
  // clear also forgets what the console has kept of their queries and results.
  clear() { Object.keys(sessionStorage).filter(key => key.startsWith('decant.')).forEach(key => sessionStorage.removeItem(key)); },
};

export class Failure extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// Exact is a whole number that a JavaScript number would round.
export class Exact {
  constructor(digits) { this.digits = digits; }
  toString() { return this.digits; }
  toJSON() { return this.digits; }
}

function parse(text, exactly) {
  const keepDigits = (_, value, context) =>
    (Math.abs(value) > Number.MAX_SAFE_INTEGER && typeof value === 'number' && /^-?\d+$/.test(context?.source) ? new Exact(context.source) : value);
  try {
    return JSON.parse(text, exactly ? keepDigits : undefined);
  } catch {
    return undefined;
  }
}

// request resolves a path against /decant/, so that a proxy may add a prefix.
export async function request(path, { body, database, signal, authorization = account.authorization } = {}) {
  const headers = { Accept: 'application/json' };
  if (authorization) headers.Authorization = authorization;
  if (database) headers.Database = database;
  if (body) headers['Content-Type'] = 'application/json';
  let response, text;
  try {
    response = await fetch(path, { method: body ? 'POST' : 'GET', headers, signal, body: body && JSON.stringify(body) });
    text = await response.text();
  } catch (error) {
    throw new Failure(0, { AbortError: 'Cancelled', TimeoutError: 'Decant does not answer' }[error.name] ?? 'Decant cannot be reached');
  }
  const reply = parse(text, Boolean(body));
  const exception = reply?.exceptions?.[0]?.message;
  if (!response.ok || exception || reply === undefined) {
    throw new Failure(response.status, exception ?? reply?.error ?? (text.slice(0, 2000) || `HTTP status ${response.status}`));
  }
  return { reply, headers: response.headers };
}

export const get = async path => (await request(`api/${path}`)).reply;

// patience is longer than Decant takes to give up on Pinot, so that its word on the cause comes first.
const patience = 12_000;

// look is get for what is polled. It gives up in time, since a browser has few connections, which all tabs share.
export const look = async path => (await request(`api/${path}`, { signal: AbortSignal.timeout(patience) })).reply;

const bodyOf = (sql, options) => ({ sql, ...(options.length && { queryOptions: options.join(';') }) });

// run sends a query or a statement, as a client would.
export async function run(sql, { options = [], database, signal } = {}) {
  const began = performance.now();
  const { reply: { resultTable, ...reply }, headers } = await request('../sql', { body: bodyOf(sql, options), database, signal });
  const { dataSchema, rows = [] } = resultTable ?? {};
  return {
    reply, rows, names: dataSchema?.columnNames ?? [], types: dataSchema?.columnDataTypes ?? [],
    outcome: headers.get('X-Decant-Result') ?? '', took: performance.now() - began,
  };
}

// compare has Decant answer a query from views and from the base table.
export const compare = async (sql, { options, database, signal }) => (await request('api/comparison', { body: bodyOf(sql, options), database, signal })).reply;

// quoted writes a view's name, with any database, for a statement.
export const quoted = name => name.split('.').map(part => `"${part.replaceAll('"', '""')}"`).join('.');
