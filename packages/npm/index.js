// One test's sandbox. The server decides everything, and this only asks it.
// It is CommonJS, which vitest, jest and node:test all load with no settings. Its types are in index.d.ts.

const { existsSync, readFileSync } = require("node:fs");
const { call, serverURL } = require("./server.js");

// A script is a mapping, so its text has one of these, and a path seldom does.
const LOOKS_LIKE_TEXT = /\n|: |^\s*\{|^\s*$/;
const LOOKS_LIKE_A_NAME = /^[\w-]+$/;

/** @type {typeof import("./index.d.ts").mockvisor} */
async function mockvisor(script, options = {}) {
  const { speed = 1, allow = [], checkRequests = true, checkScript = true, ...unknown } = options;
  for (const name of Object.keys(unknown)) {
    throw new Error(`There is no option \`${name}\`. There are speed, allow, checkRequests and checkScript.`);
  }
  const verdictQuery = new URLSearchParams([
    ["check_requests", String(checkRequests)],
    ["check_script", String(checkScript)],
    ...[allow].flat().map((check) => /** @type {[string, string]} */ (["allow", check])),
  ]);
  const sandboxes = `${await serverURL()}/_mock/sandboxes`;
  const created = await create(`${sandboxes}?speed=${encodeURIComponent(speed)}`, script);
  const route = `${sandboxes}/${created.id}`;

  let isClosed = false;
  const close = async () => {
    if (isClosed) return;
    isClosed = true;
    const verdict = await call("GET", `${route}/verdict?${verdictQuery}`).finally(() =>
      call("DELETE", route),
    );
    if (!verdict.passed) throw new Error(verdict.message);
  };
  return {
    baseURL: created.base_url,
    apiKey: created.api_key,
    env: childEnvironment(created.environment),
    exchanges: async () => (await call("GET", `${route}/transcript`)).exchanges,
    advanceClock: async (ms) => {
      await call("POST", `${route}/clock`, JSON.stringify({ advance_ms: Math.round(ms) }));
    },
    close,
    [Symbol.asyncDispose]: close,
  };
}

/** @typedef {{remove_prefixes: string[], set: Record<string, string>}} Changes */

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
 * @param {string} url
 * @param {import("./index.d.ts").Script | undefined} script
 * @returns {Promise<{id: string, base_url: string, api_key: string, environment: Changes}>}
 */
async function create(url, script) {
  if (script === undefined) return call("POST", `${url}&script=default`);
  if (typeof script === "string" && !existsSync(script)) {
    if (LOOKS_LIKE_TEXT.test(script)) return call("POST", url, script);
    if (LOOKS_LIKE_A_NAME.test(script)) return call("POST", `${url}&script=${script}`);
  }
  if (typeof script !== "string" && !isURL(script)) return call("POST", url, asJson(script));
  return call("POST", url, readFileSync(script)).catch((error) => {
    throw new Error(`${script}: ${error.message}`);
  });
}

/**
 * The server reads a script as YAML, which takes a few characters only when they are escaped.
 * @param {object} script
 */
function asJson(script) {
  const escaped = (/** @type {string} */ one) => `\\u${one.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(script, null, 2).replace(/[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g, escaped);
}

/**
 * A test runner may have a `URL` class of its own, so `instanceof` cannot tell.
 * @param {object} value
 * @returns {value is URL}
 */
function isURL(value) {
  return Object.prototype.toString.call(value) === "[object URL]";
}

exports.mockvisor = mockvisor;
