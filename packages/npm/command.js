#!/usr/bin/env node
// The `mockvisor` command: runs the binary, and behaves as it would if it were run directly.

const { spawn } = require("node:child_process");
const { existsSync } = require("node:fs");
const { constants } = require("node:os");
const { findBinary } = require("./binary.js");

const COULD_NOT_RUN = 2;
const SHELL = "/bin/sh";
const FORWARDED = /** @type {const} */ (["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2"]);

/** @typedef {import("node:child_process").ChildProcess} ChildProcess */

/** @param {unknown} error */
function giveUp(error) {
  console.error(`error: ${error instanceof Error ? error.message : error}`);
  process.exit(COULD_NOT_RUN);
}

/**
 * No handler sees SIGKILL, so a shell waits on a pipe from this process, and kills the child when that closes.
 * @param {ChildProcess} child
 */
function endWithUs(child) {
  const script = `read line; kill -s KILL ${child.pid}`;
  const watcher = spawn(SHELL, ["-c", script], { stdio: ["pipe", "ignore", "ignore"], detached: true });
  // The child's id may then be given to another process.
  child.on("exit", () => watcher.kill("SIGKILL"));
}

/**
 * A signal to our whole process group, such as Ctrl-C, has reached the child already, and Node does not say
 * where a signal came from. So a shell runs in the group as a witness: if it still echoes, only we were signalled.
 * @param {ChildProcess} child
 */
function forwardSignals(child) {
  const startWitness = () => {
    const script = "ulimit -c 0; while read line; do echo; done";
    const { stdin, stdout } = spawn(SHELL, ["-c", script], { stdio: "pipe" });
    stdin.on("error", () => {});
    return { stdin, echoes: stdout[Symbol.asyncIterator]() };
  };
  let witness = startWitness();
  let handled = Promise.resolve();
  for (const signal of FORWARDED) {
    process.on(signal, () => {
      handled = handled.then(async () => {
        witness.stdin.write("\n");
        if ((await witness.echoes.next()).done) witness = startWitness();
        else child.kill(signal);
      });
    });
  }
}

/** @param {string} binary */
function runAsChild(binary) {
  const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
  if (process.platform === "win32") {
    // There, Ctrl-C reaches every process of the console, and a child ends with its parent.
    process.on("SIGINT", () => {});
  } else if (!existsSync(SHELL)) {
    for (const signal of FORWARDED) process.on(signal, () => child.kill(signal));
  } else if (child.pid) {
    endWithUs(child);
    forwardSignals(child);
  }
  child.on("error", giveUp);
  child.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
}

try {
  runAsChild(findBinary());
} catch (error) {
  giveUp(error);
}
