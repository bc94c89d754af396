// The server process, and calls to its control routes.

const childProcess = require("node:child_process");
const http = require("node:http");
const { findBinary } = require("./binary.js");

// Jest gives each test file its own modules and globals, but not its own copy of Node's modules.
const perProcess = /** @type {Record<symbol, Promise<string> | undefined>} */ (
  /** @type {unknown} */ (childProcess)
);
const RUNNING = Symbol.for(`mockvisor server of ${__dirname}`);

/**
 * The URL of this process's server, which starts when it is first needed.
 * @returns {Promise<string>}
 */
function serverURL() {
  perProcess[RUNNING] ??= start(findBinary());
  return perProcess[RUNNING];
}

/**
 * The server ends with this process, however that ends, since its stdin does.
 * @param {string} binary
 * @returns {Promise<string>}
 */
function start(binary) {
  const words = ["serve", "--port", "0", "--quiet", "--until-stdin-closes"];
  // It is detached since Ctrl-C is for the tests, or their debugger.
  const child = childProcess.spawn(binary, words, { detached: true, windowsHide: true });
  return new Promise((resolve, reject) => {
    let output = "";
    /** @param {string} reason */
    const ended = (reason) => {
      perProcess[RUNNING] = undefined;
      reject(new Error(`The fake did not start. ${reason}`));
    };
    /** @param {Buffer} chunk */
    const read = (chunk) => {
      output += chunk;
      const url = output.match(/^ANTHROPIC_BASE_URL=(\S+)\r?\n/m)?.[1];
      if (!url) return;
      // From here on, it does not keep this process alive.
      child.stdout.destroy();
      child.stderr.destroy();
      child.unref();
      /** @type {import("node:net").Socket} */ (child.stdin).unref();
      resolve(url);
    };
    child.on("error", (error) => ended(error.message));
    child.on("close", () => ended(output));
    child.stdout.on("data", read);
    child.stderr.on("data", read);
  });
}

/**
 * Resolves to the JSON of the answer. Tests often replace `fetch`, so this does without it.
 * @param {string} method
 * @param {string} url
 * @param {string | Buffer} [body]
 * @returns {Promise<any>}
 */
async function call(method, url, body) {
  /** @type {import("node:http").IncomingMessage} */
  const response = await new Promise((resolve, reject) => {
    http.request(url, { method, agent: false }, resolve).on("error", reject).end(body);
  });
  let text = "";
  for await (const chunk of response.setEncoding("utf8")) text += chunk;
  const answer = JSON.parse(text || "null");
  if (Number(response.statusCode) >= 400) throw new Error(answer.error.message.replace(/^mockvisor: /, ""));
  return answer;
}

exports.serverURL = serverURL;
exports.call = call;
