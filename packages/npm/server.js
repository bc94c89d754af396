// The server processes, and calls to their control routes.

const childProcess = require("node:child_process");
const { mkdtempSync, rmSync, writeFileSync } = require("node:fs");
const http = require("node:http");
const { tmpdir } = require("node:os");
const { join } = require("node:path");
const { findBinary } = require("./binary.js");
const { oncePerProcess } = require("./process.js");

/** @type {Map<string, Promise<string>>} */
const servers = oncePerProcess("servers", () => new Map());

/**
 * The URL of this process's server for the text of a models file. It starts when it is first needed.
 * @returns {Promise<string>}
 */
function serverURL(models = "") {
  const forget = () => servers.delete(models);
  const url = servers.get(models) ?? (models ? startWith(models, forget) : start([], forget));
  servers.set(models, url);
  return url;
}

/**
 * @param {string} models
 * @param {() => void} onEnd
 */
async function startWith(models, onEnd) {
  const folder = mkdtempSync(join(tmpdir(), "mockvisor-"));
  const file = join(folder, "models.yaml");
  try {
    writeFileSync(file, models);
    return await start(["--models", file], onEnd).catch((error) => {
      throw new Error(error.message.replaceAll(file, "the option `models`"));
    });
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/**
 * The server ends when its stdin closes, and so with this process, even if that is killed.
 * @param {string[]} options
 * @param {() => void} onEnd
 * @returns {Promise<string>}
 */
function start(options, onEnd) {
  const words = ["serve", "--port", "0", "--quiet", "--until-stdin-closes", ...options];
  // It is detached since Ctrl-C is for the tests, or their debugger.
  const child = childProcess.spawn(findBinary(), words, { detached: true, windowsHide: true });
  return new Promise((resolve, reject) => {
    let output = "";
    /** @param {string} reason */
    const ended = (reason) => {
      onEnd();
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
 * @param {{inBackground?: boolean}} [options] A call in the background does not keep the process alive.
 * @returns {Promise<any>}
 */
async function call(method, url, body, { inBackground = false } = {}) {
  /** @type {import("node:http").IncomingMessage} */
  const response = await new Promise((resolve, reject) => {
    const request = http.request(url, { method, agent: false }, resolve).on("error", reject);
    if (inBackground) request.on("socket", (socket) => socket.unref());
    request.end(body);
  });
  let text = "";
  for await (const chunk of response.setEncoding("utf8")) text += chunk;
  const answer = JSON.parse(text || "null");
  if (Number(response.statusCode) >= 400) throw new Error(answer.error.message.replace(/^mockvisor: /, ""));
  return answer;
}

/**
 * A list gives its name once for each item, and `undefined` not at all.
 * @param {Record<string, unknown>} parameters
 */
function toQuery(parameters) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) {
    for (const item of [value ?? []].flat()) query.append(name, String(item));
  }
  return query;
}

exports.toQuery = toQuery;
exports.serverURL = serverURL;
exports.call = call;
