// A function as the script: fetches the requests that wait for steps, and posts what the function returns.

const { setTimeout } = require("node:timers/promises");
const { inspect } = require("node:util");
const { call } = require("./server.js");

const POLL_MS = 20_000;
const GRACE_MS = 5000;

/**
 * Calls the function for each request, until the sandbox is deleted.
 * @param {string} route The sandbox's control route.
 * @param {import("./index.d.ts").ScriptFunction} stepsFor
 */
function playFunction(route, stepsFor) {
  /** @type {unknown[]} */
  const errors = [];
  /** @type {Set<Promise<unknown>>} */
  const calls = new Set();

  /** @param {{number: number, request: unknown}} waiting */
  async function answer({ number, request }) {
    let body;
    try {
      body = JSON.stringify({ steps: (await stepsFor(request)) ?? null });
    } catch (error) {
      errors.push(error);
      body = JSON.stringify({ error: inspect(error) });
    }
    // A bad step, or an answer that comes too late, is in the verdict already.
    await call("POST", `${route}/waiting/${number}`, body).catch(() => {});
  }

  async function poll() {
    for (let after = 0; ; ) {
      const url = `${route}/waiting?after=${after}&wait_ms=${POLL_MS}`;
      for (const waiting of (await call("GET", url, undefined, { inBackground: true })).waiting) {
        after = Math.max(after, waiting.number);
        const answering = answer(waiting).finally(() => calls.delete(answering));
        calls.add(answering);
      }
    }
  }

  // It ends when the sandbox or the server is gone.
  poll().catch(() => {});
  return {
    errors,
    /** A call may still run after its client has given up. This waits a while, so that its error is reported. */
    async finishCalls() {
      const timer = new AbortController();
      await Promise.race([Promise.all(calls), setTimeout(GRACE_MS, null, { signal: timer.signal })]);
      timer.abort();
    },
  };
}

exports.playFunction = playFunction;
