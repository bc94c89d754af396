#!/usr/bin/env node
// The `mockvisor` command: runs the binary, and ends as it does.

const { spawn } = require("node:child_process");
const { constants } = require("node:os");
const { findBinary } = require("./binary.js");

const COULD_NOT_RUN = 2;

/** @param {unknown} error */
function giveUp(error) {
  console.error(`error: ${error instanceof Error ? error.message : error}`);
  process.exit(COULD_NOT_RUN);
}

/** @param {string} binary */
function runAsChild(binary) {
  const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
  for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"])) {
    process.on(signal, () => child.kill(signal));
  }
  child.on("error", giveUp);
  child.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
}

try {
  runAsChild(findBinary());
} catch (error) {
  giveUp(error);
}
