// State that all test files of a process share.

// Jest gives each test file its own modules and globals, but not its own copy of Node's modules.
const shared = /** @type {Record<symbol, unknown>} */ (
  /** @type {unknown} */ (require("node:child_process"))
);

/**
 * @template Value
 * @param {string} name
 * @param {() => Value} make
 * @returns {Value}
 */
function oncePerProcess(name, make) {
  const key = Symbol.for(`mockvisor ${name} of ${__dirname}`);
  shared[key] ??= make();
  return /** @type {Value} */ (shared[key]);
}

exports.oncePerProcess = oncePerProcess;
