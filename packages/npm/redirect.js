// Which sandboxes are open, and which of them gets a `fetch` that was meant for production.

const { AsyncLocalStorage } = require("node:async_hooks");
const diagnostics = require("node:diagnostics_channel");
const { URL } = require("node:url");
const vm = require("node:vm");
const { oncePerProcess } = require("./process.js");

const KEY_HEADERS = ["x-api-key", "api-key"];
const DROPPED_HEADERS = ["host", "cookie", "proxy-authorization", "x-amz-security-token"];
// Every copy of undici, the one inside Node included, keeps its dispatcher under one of these.
const DISPATCHERS = [1, 2].map((version) => Symbol.for(`undici.globalDispatcher.${version}`));
const ADVICE = "Give the client `fake.baseURL` and `fake.apiKey`";
const UNCLEAR =
  "Several sandboxes are open, and it is unclear which of them this request is for, so it was not sent. " +
  `${ADVICE}, or have each test open one sandbox in its own body and close it.`;
const OWN_DISPATCHER =
  "This request has a dispatcher of its own, which cannot be led to the sandbox, so it was not sent. " +
  `${ADVICE}, or leave the dispatcher out in tests.`;

/**
 * A sandbox, as a place to send requests.
 * @typedef {object} Destination
 * @property {string} baseURL
 * @property {string} apiKey
 * @property {string[]} urlVariables The environment variables in which clients look for a base URL.
 * @property {string[]} production Regular expressions for the start of `host/path`.
 */

/** @typedef {{destination?: Destination}} Claim A test's sandbox, which has no destination until it is open. */

const state = oncePerProcess("redirect", () => ({
  /** @type {Set<Destination>} */
  open: new Set(),
  /** @type {AsyncLocalStorage<Set<Claim>>} The sandboxes of the test that is running. */
  claims: new AsyncLocalStorage(),
  /** @type {Set<string>} Those that a client may have been made with, and that of every sandbox so far. */
  knownBaseURLs: new Set(),
  stopIntercepting: () => {},
}));
const environmentAtImport = { ...process.env };

/**
 * Marks the caller, and whatever it goes on to do, as the owner of a sandbox that is about to be made.
 * It must be called before the first `await`, while the caller's own async context is still the current one.
 */
function claimSandbox() {
  const inherited = state.claims.getStore();
  const claims = inherited?.size ? inherited : new Set();
  state.claims.enterWith(claims);
  /** @type {Claim} */
  const claim = {};
  claims.add(claim);
  return {
    /** @param {Destination} destination */
    open(destination) {
      if (state.open.size === 0) state.stopIntercepting = intercept();
      learnBaseURLs(destination);
      claim.destination = destination;
      state.open.add(destination);
    },
    release() {
      claims.delete(claim);
      if (claim.destination && state.open.delete(claim.destination) && state.open.size === 0) {
        state.stopIntercepting();
      }
    },
  };
}

/** @param {Destination} destination */
function learnBaseURLs({ baseURL, urlVariables }) {
  state.knownBaseURLs.add(baseURL);
  const values = urlVariables.flatMap((name) => [environmentAtImport[name], process.env[name]]);
  for (const value of values) {
    if (!value || !URL.canParse(value)) continue;
    const { origin, pathname } = new URL(value);
    // Some clients take a base URL that already has a part of the route.
    state.knownBaseURLs.add(origin + pathname.replace(/(\/v1(\/messages)?)?\/*$/, ""));
  }
}

/**
 * @param {URL} url
 * @param {string[]} patterns
 */
function isProduction({ hostname, pathname }, patterns) {
  const address = hostname.replace(/\.$/, "") + pathname;
  return patterns.some((pattern) => new RegExp(`^(?:${pattern})`).test(address));
}

/**
 * What follows the base URL, if the request is one to redirect.
 * @param {{origin?: string | URL, path: string}} request
 */
function routeOf({ origin, path }) {
  const open = [...state.open];
  // The routes under `/_mock` steer a fake, and are no part of the API.
  if (!open.length || !origin || !path.startsWith("/") || path.startsWith("/_mock/")) return undefined;
  const url = new URL(new URL(origin).origin + path);
  for (const { index } of [...url.pathname.matchAll(/\/|$/g)].reverse()) {
    const baseURL = url.origin + url.pathname.slice(0, index);
    if (open.some((one) => one.baseURL === baseURL)) return undefined;
    if (state.knownBaseURLs.has(baseURL)) return url.pathname.slice(index) + url.search;
  }
  return isProduction(url, open[0].production) ? path : undefined;
}

function currentDestination() {
  const own = [...(state.claims.getStore() ?? [])].flatMap((claim) => claim.destination ?? []);
  const candidates = own.length ? own : [...state.open];
  if (candidates.length > 1) throw new Error(UNCLEAR);
  return candidates[0];
}

/**
 * @param {any} headers An object, a list of pairs, or a flat list of names and values.
 * @param {string} apiKey
 */
function withDummyKey(headers, apiKey) {
  const flat = [...(headers[Symbol.iterator] ? headers : Object.entries(headers))].flat();
  /** @type {Record<string, string>} */
  const replaced = {};
  for (let index = 0; index < flat.length; index += 2) {
    const [name, value] = [String(flat[index]).toLowerCase(), flat[index + 1]];
    if (KEY_HEADERS.includes(name)) replaced[name] = apiKey;
    // An AWS signature holds no secret, and tells the fake which platform is meant.
    else if (name === "authorization" && !/^AWS4-/.test(value)) replaced[name] = `Bearer ${apiKey}`;
    else if (!DROPPED_HEADERS.includes(name)) replaced[name] = value;
  }
  return replaced;
}

/** @param {any} options What undici hands a dispatcher. */
function redirected(options) {
  const route = routeOf(options);
  if (route === undefined) return options;
  const { baseURL, apiKey } = currentDestination();
  const { origin, pathname } = new URL(baseURL);
  return { ...options, origin, path: pathname + route, headers: withDummyKey(options.headers ?? {}, apiKey) };
}

/** @param {any} message undici announces each request before it is sent, whichever dispatcher has it. */
function stopIfNotRedirected({ request }) {
  if (routeOf(request) === undefined) return;
  (request.onError ?? request.onResponseError).call(request, new Error(OWN_DISPATCHER));
}

/**
 * A client keeps the `fetch` that it was made with, so replacing that would come too late. But every `fetch`
 * hands its requests to the global dispatcher.
 * @returns {() => void} What undoes it.
 */
function intercept() {
  // Jest gives a test a global object of its own, while Node's `fetch` goes on using the real one.
  const realGlobal = vm.runInThisContext("globalThis");
  // Node makes the dispatcher only when something that belongs to `fetch` is first used.
  new realGlobal.Headers();
  const found = [globalThis, realGlobal].flatMap((scope) => DISPATCHERS.map((key) => scope[key] ?? []));
  const undos = [...new Set(found.flat())].map((dispatcher) => {
    const original = dispatcher.dispatch;
    dispatcher.dispatch = (/** @type {unknown} */ options, /** @type {unknown} */ handler) =>
      original.call(dispatcher, redirected(options), handler);
    return () => Object.assign(dispatcher, { dispatch: original });
  });
  diagnostics.subscribe("undici:request:create", stopIfNotRedirected);
  return () => {
    diagnostics.unsubscribe("undici:request:create", stopIfNotRedirected);
    for (const undo of undos) undo();
  };
}

exports.claimSandbox = claimSandbox;
exports.isProduction = isProduction;
