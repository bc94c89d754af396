// Which sandboxes are open, and which of them gets a request that was meant for production.

const { AsyncLocalStorage } = require("node:async_hooks");
const { URL } = require("node:url");
const { ADVICE, intercept } = require("./intercept.js");
const { oncePerProcess } = require("./process.js");

const UNCLEAR =
  "Several sandboxes are open, and it is unclear which of them this request is for, so it was not sent. " +
  `${ADVICE}, or have each test open one sandbox in its own body and close it.`;
const ABANDONED = "This request comes from a run that `explore` has stopped, so it was not sent.";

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
  /** @type {Set<string>} The base URLs from the environment, and of every sandbox so far. */
  knownBaseURLs: new Set(),
  /** @type {string[]} */
  production: [],
  /** @type {AsyncLocalStorage<{isAbandoned: boolean}>} The run of `explore` that the caller belongs to. */
  runs: new AsyncLocalStorage(),
  hasAbandonedRuns: false,
  /** @type {(() => void) | undefined} */
  stopIntercepting: undefined,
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
      // It starts afresh for each sandbox, since a test may have set a new global dispatcher.
      state.stopIntercepting?.();
      state.stopIntercepting = intercept(findDetour);
      state.production = destination.production;
      learnBaseURLs(destination);
      claim.destination = destination;
      state.open.add(destination);
    },
    release() {
      claims.delete(claim);
      if (claim.destination) state.open.delete(claim.destination);
      if (state.open.size > 0 || state.hasAbandonedRuns) return;
      state.stopIntercepting?.();
      state.stopIntercepting = undefined;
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
 * @param {URL} url
 */
function routeOf(url) {
  // The routes under `/_mock` steer a fake, and are no part of the API.
  if (url.pathname.startsWith("/_mock/")) return undefined;
  for (const { index } of [...url.pathname.matchAll(/\/|$/g)].reverse()) {
    const baseURL = url.origin + url.pathname.slice(0, index);
    if ([...state.open].some((one) => one.baseURL === baseURL)) return undefined;
    if (state.knownBaseURLs.has(baseURL)) return url.pathname.slice(index) + url.search;
  }
  return isProduction(url, state.production) ? url.pathname + url.search : undefined;
}

/** @type {import("./intercept.js").FindDetour} */
function findDetour(url) {
  const route = routeOf(url);
  if (route === undefined) return undefined;
  if (state.runs.getStore()?.isAbandoned) throw new Error(ABANDONED);
  const own = [...(state.claims.getStore() ?? [])].flatMap((claim) => claim.destination ?? []);
  const [destination, another] = own.length ? own : [...state.open];
  if (another) throw new Error(UNCLEAR);
  return destination && { url: new URL(destination.baseURL + route), apiKey: destination.apiKey };
}

/**
 * Starts a function that may have to be abandoned. Nothing can end such a function, and it may wake at any time. So from
 * then on its requests fail, and reach neither a later sandbox nor production.
 * @param {() => unknown} body
 */
function startAbandonable(body) {
  const run = { isAbandoned: false };
  return {
    ended: state.runs.run(run, async () => body()),
    abandon() {
      run.isAbandoned = true;
      state.hasAbandonedRuns = true;
    },
  };
}

exports.claimSandbox = claimSandbox;
exports.isProduction = isProduction;
exports.startAbandonable = startAbandonable;
