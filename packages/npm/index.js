// The package's functions. It is CommonJS, which vitest, jest and node:test all load with no settings.
// Its types are in index.d.ts.

const { openSandbox } = require("./sandbox.js");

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

exports.mockvisor = mockvisor;
