// The package's functions. It is CommonJS, which vitest, jest and node:test all load with no settings.
// Its types are in index.d.ts.

const { controlURL, openSandbox, verdictQuery, warn } = require("./sandbox.js");
const { call, toQuery } = require("./server.js");

const OPTIONS = ["speed", "allow", "checkRequests", "checkScript", "models"];

/** @type {typeof import("./index.d.ts").mockvisor} */
async function mockvisor(script, options = {}) {
  refuseUnknown(options, OPTIONS);
  const { fake, free } = await openSandbox(script, options);
  let isClosed = false;
  // With a parameter that has no default, jest would take this for a function that calls `done`.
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
  refuseUnknown(options, [...OPTIONS, "only", "call"]);
  const explorations = `${await controlURL(options)}/explorations`;
  const { id } = await call("POST", `${explorations}?${toQuery({ only: options.only, call: options.call })}`);

  /** @param {{isClean: boolean}} kind The clean run is judged as any test is, and the rest by the exploration. */
  async function run({ isClean }) {
    const { fake, free } = await openSandbox(script, options, { exploration: id, warns: isClean });
    try {
      await body(fake);
      if (isClean) await fake.verify();
      return null;
    } catch (error) {
      if (isClean) throw error;
      return String(error);
    } finally {
      await free();
    }
  }

  try {
    for (let isClean = true; ; isClean = false) {
      const report = JSON.stringify({ error: await run({ isClean }) });
      const answer = await call("POST", `${explorations}/${id}/runs?${verdictQuery(options)}`, report);
      if (!answer.done) continue;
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
