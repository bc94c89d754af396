// The package's functions. It is CommonJS, which vitest, jest and node:test all load with no settings.
// Its types are in index.d.ts.

const { setTimeout } = require("node:timers/promises");
const { startAbandonable } = require("./redirect.js");
const { controlURL, openSandbox, verdictQuery, warn } = require("./sandbox.js");
const { call, toQuery } = require("./server.js");

const OPTIONS = ["speed", "allow", "checkRequests", "checkScript", "models"];
const LONGEST_ERROR = 10_000;

/** @type {typeof import("./index.d.ts").mockvisor} */
async function mockvisor(script, options = {}) {
  refuseUnknown(options, OPTIONS);
  const { fake, free } = await openSandbox(script, options);
  let isClosed = false;
  // The parameter has a default, since jest expects a hook with a plain parameter to call it as `done`.
  const close = async (/** @type {any} */ context = undefined) => {
    if (isClosed) return;
    isClosed = true;
    try {
      await fake.verify();
    } catch (error) {
      showInNodeTest(error, context);
      throw error;
    } finally {
      await free();
    }
  };
  return { ...fake, close, [Symbol.asyncDispose]: close };
}

/** @type {typeof import("./index.d.ts").explore} */
async function explore(script, body, options = {}) {
  refuseUnknown(options, [...OPTIONS, "only", "call", "timeoutMs"]);
  const explorations = `${await controlURL(options)}/explorations`;
  const { id } = await call("POST", `${explorations}?${toQuery({ only: options.only, call: options.call })}`);

  /** The clean run is judged as any test is. */
  async function runClean() {
    const { fake, free } = await openSandbox(script, options, { exploration: id });
    try {
      await body(fake);
      await fake.verify();
    } finally {
      await free();
    }
  }

  /** @param {number} limitMs */
  async function runVaried(limitMs) {
    const { fake, free } = await openSandbox(script, options, { exploration: id, warns: false });
    try {
      return (await endsWithin(() => body(fake), limitMs)) ? {} : { stopped_after_ms: limitMs };
    } catch (error) {
      // The round trip through UTF-8 mends a character that the cut has split.
      return { error: Buffer.from(String(error).slice(0, LONGEST_ERROR)).toString() };
    } finally {
      await free();
    }
  }

  try {
    await runClean();
    for (let ending = {}; ; ) {
      const report = JSON.stringify({ error: null, ...ending });
      const answer = await call("POST", `${explorations}/${id}/runs?${verdictQuery(options)}`, report);
      if (!answer.done) {
        ending = await runVaried(Math.ceil(options.timeoutMs ?? answer.timeout_ms));
        continue;
      }
      const { passed, message, warnings, findings, runs } = answer;
      warn(warnings, new Set());
      if (!passed) throw Object.assign(new Error(message), { findings });
      return { runs, findings };
    }
  } finally {
    await call("DELETE", `${explorations}/${id}`);
  }
}

/**
 * Resolves to whether the body ended in time, or rejects with its error.
 * @param {() => unknown} body
 * @param {number} ms
 */
async function endsWithin(body, ms) {
  const { ended, abandon } = startAbandonable(body);
  const timer = new AbortController();
  try {
    const isInTime = await Promise.race([
      ended.then(() => true),
      setTimeout(ms, false, { signal: timer.signal }),
    ]);
    if (!isInTime) abandon();
    return isInTime;
  } finally {
    timer.abort();
  }
}

/**
 * node:test drops the error of a hook if the test has failed by itself, though that often says why it did.
 * @param {any} error
 * @param {{diagnostic?: (line: string) => void, passed?: boolean} | undefined} context
 *   The test's, if `close` is the hook itself.
 */
function showInNodeTest(error, context) {
  const message = String(error?.message ?? error);
  if (context?.diagnostic) {
    if (!context.passed) for (const line of message.split("\n")) context.diagnostic(line);
  } else if (/** @type {any} */ (process).moduleLoadList?.includes("NativeModule test")) {
    console.error(message);
  }
}

/**
 * @param {object} options
 * @param {string[]} known
 */
function refuseUnknown(options, known) {
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown) throw new Error(`There is no option \`${unknown}\`. The options are ${known.join(", ")}.`);
}

exports.explore = explore;
exports.mockvisor = mockvisor;
