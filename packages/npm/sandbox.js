// One test's sandbox. The server decides everything, and this only asks it.

const { existsSync, readFileSync } = require("node:fs");
const { playFunction } = require("./function.js");
const { claimSandbox } = require("./redirect.js");
const { call, serverURL, toQuery } = require("./server.js");

// A script is a mapping, so its text has one of these, and a path seldom does.
const LOOKS_LIKE_TEXT = /\n|: |^\s*\{|^\s*$/;
const LOOKS_LIKE_A_NAME = /^[\w-]+$/;

/** @typedef {import("./index.d.ts").Options} Options */
/** @typedef {import("./index.d.ts").Script} Script */
/** @typedef {{passed: boolean, message: string, warnings: string[]}} Verdict */
/** @typedef {{remove_prefixes: string[], set: Record<string, string>, production: string[]}} Changes */

/**
 * Opens a sandbox that gets the caller's requests. Its `fake` lacks only `close`.
 * @param {Script | undefined} script
 * @param {Options} options
 * @param {{exploration?: string, warns?: boolean}} [part] Its part in an exploration.
 */
async function openSandbox(script, options, { exploration, warns = true } = {}) {
  const claim = claimSandbox();
  const { route, created } = await create(script, options, exploration).catch((error) => {
    claim.release();
    throw error;
  });
  const { base_url: baseURL, api_key: apiKey, environment } = created;
  const urlVariables = Object.keys(environment.set).filter((name) => environment.set[name] === baseURL);
  claim.open({ baseURL, apiKey, urlVariables, production: environment.production });
  const player = isFunction(script) ? playFunction(route, script) : undefined;
  const warned = new Set();

  /** @type {Omit<import("./index.d.ts").Fake, "close" | typeof Symbol.asyncDispose>} */
  const fake = {
    baseURL,
    apiKey,
    env: childEnvironment(environment),
    exchanges: async () => (await call("GET", `${route}/transcript`)).exchanges,
    toolResults: async () => (await call("GET", `${route}/tool_results`)).tool_results,
    usage: async () => (await call("GET", `${route}/usage`)).usage,
    advanceClock: async (ms) => {
      await call("POST", `${route}/clock`, JSON.stringify({ advance_ms: Math.round(ms) }));
    },
    verify: async () => {
      await player?.finishCalls();
      /** @type {Verdict} */
      const verdict = await call("GET", `${route}/verdict?${verdictQuery(options)}`);
      if (warns) warn(verdict.warnings, warned);
      if (player?.errors.length) throw player.errors[0];
      if (!verdict.passed) throw new Error(verdict.message);
    },
  };
  const free = async () => {
    claim.release();
    await call("DELETE", route);
  };
  return { fake, free };
}

/**
 * @param {string[]} warnings
 * @param {Set<string>} warned Those that are out already.
 */
function warn(warnings, warned) {
  for (const warning of warnings) {
    if (!warned.has(warning)) process.emitWarning(warning, "MockvisorWarning");
    warned.add(warning);
  }
}

/** @param {Options} options */
function verdictQuery({ allow = [], checkRequests = true, checkScript = true }) {
  return toQuery({ allow, check_requests: checkRequests, check_script: checkScript });
}

/** @param {Options} options */
async function controlURL({ models }) {
  return `${await serverURL(models === undefined ? "" : String(read(models)))}/_mock`;
}

/** @param {Changes} changes */
function childEnvironment({ remove_prefixes: prefixes, set }) {
  const kept = Object.entries(process.env).filter(
    ([name]) => !prefixes.some((prefix) => name.toUpperCase().startsWith(prefix)),
  );
  // A proxy would otherwise be asked for the fake.
  const own = process.env.no_proxy || process.env.NO_PROXY;
  const direct = own === "*" ? own : [own, "127.0.0.1"].filter(Boolean).join(",");
  return { ...Object.fromEntries(kept), ...set, no_proxy: direct, NO_PROXY: direct };
}

/**
 * @param {Script | undefined} script
 * @param {Options} options
 * @param {string | undefined} exploration
 * @returns {Promise<{route: string, created: {base_url: string, api_key: string, environment: Changes}}>}
 */
async function create(script, options, exploration) {
  const sandboxes = `${await controlURL(options)}/sandboxes`;
  const query = toQuery({ speed: options.speed ?? 1, exploration });
  const created = await post(`${sandboxes}?${query}`, script);
  return { route: `${sandboxes}/${created.id}`, created };
}

/**
 * @param {string} url
 * @param {Script | undefined} script
 */
async function post(url, script) {
  if (script === undefined) return call("POST", `${url}&script=default`);
  if (isFunction(script)) return call("POST", `${url}&function=true`);
  if (typeof script === "string" && LOOKS_LIKE_A_NAME.test(script) && !existsSync(script)) {
    return call("POST", `${url}&script=${script}`);
  }
  return call("POST", url, read(script)).catch((error) => {
    throw isPath(script) ? new Error(`${script}: ${error.message}`) : error;
  });
}

/**
 * A script or a models file, which may be given as data, as text, or by its path or URL.
 * @param {string | object} document
 */
function read(document) {
  if (isPath(document)) return readFileSync(/** @type {string | URL} */ (document));
  return typeof document === "string" ? document : asJson(document);
}

/** @param {string | object} document */
function isPath(document) {
  if (typeof document === "string") return existsSync(document) || !LOOKS_LIKE_TEXT.test(document);
  // A test runner may have a `URL` class of its own, so `instanceof` cannot tell.
  return Object.prototype.toString.call(document) === "[object URL]";
}

/**
 * @param {Script | undefined} script
 * @returns {script is import("./index.d.ts").ScriptFunction}
 */
function isFunction(script) {
  return typeof script === "function";
}

/**
 * The server reads a script as YAML, which takes a few characters only when they are escaped.
 * @param {object} document
 */
function asJson(document) {
  const escaped = (/** @type {string} */ one) => `\\u${one.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(document, null, 2).replace(/[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g, escaped);
}

exports.controlURL = controlURL;
exports.openSandbox = openSandbox;
exports.verdictQuery = verdictQuery;
exports.warn = warn;
