// A browser whose pages are watched for errors and foreign requests, and a fake to point it at.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, before } from "node:test";

const { chromium } = createRequire(`${process.env.NODE_MODULES}/`)("playwright-core");

/** Text that would make an element, end a script or open a comment, if it were taken for markup. */
export const MARKUP = '</script><!--<script>\u2028<img id="planted" src="planted.png"><b>bold</b>';

let browser;
before(async () => {
  // No name resolves, so neither a page nor the browser itself can reach beyond loopback.
  const args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"];
  browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args });
});
after(() => browser.close());

/** Runs `use` on a page, and fails if that logs an error or asks for anything outside its own address. */
export async function visit(url, use, { tolerated, ...options } = {}) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...options });
  const own = url.startsWith("file:") ? url.split("#")[0] : `${new URL(url).origin}/`;
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("console", (message) => tolerated?.test(message.text()) || problems.push(message.text()));
  page.on("request", (request) => request.url().startsWith(own) || problems.push(request.url()));
  try {
    await page.goto(url);
    await use(page);
    assert.equal(await page.locator("#planted").count(), 0);
  } finally {
    await page.close();
    assert.deepEqual(problems, []);
  }
}

/** Waits for an element that has this text, and returns it. */
export async function shown(within, selector, hasText) {
  const found = within.locator(selector, { hasText }).first();
  await found.waitFor();
  return found;
}

export function overflowsSideways(page, selector) {
  return page.locator(selector).evaluate((element) => element.scrollWidth > element.clientWidth);
}

/** A folder that goes when the test ends. */
export function newFolder(test) {
  const folder = mkdtempSync(join(tmpdir(), "mockvisor-pages-"));
  test.after(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** Starts a fake that stops with the test. */
export async function serve(test, scripts = [], port = 0, speed = 100000) {
  const words = ["serve", ...scripts, "--port", String(port), "--speed", String(speed), "--quiet"];
  const child = spawn(process.env.MOCKVISOR, words, { stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(child, "exit");
  const stop = () => {
    child.kill();
    return exited;
  };
  test.after(stop);
  const [line] = await Promise.race([once(createInterface(child.stdout), "line"), exited]);
  const url = String(line).match(/^ANTHROPIC_BASE_URL=(.*)/)?.[1] ?? assert.fail("the fake did not start");
  const sandbox = async (script) => (await (await send(`${url}/_mock/sandboxes`, script)).json()).base_url;
  return { url, inspector: `${url}/_mock/`, stop, sandbox };
}

const MESSAGES_BETAS =
  "advisor-tool-2026-03-01,message-threads-2026-08-12,context-management-2025-06-27,compact-2026-01-12";

/** Posts the body, or gets the address if there is none. */
export function send(url, body, { betas = MESSAGES_BETAS, ...options } = {}) {
  const headers = {
    "x-api-key": "any",
    "content-type": "application/json",
    "anthropic-version": "2023-06-01",
    "anthropic-beta": url.includes("/messages") ? betas : "managed-agents-2026-04-01",
  };
  return fetch(url, {
    method: body === undefined ? "GET" : "POST",
    headers,
    body: JSON.stringify(body),
    ...options,
  });
}

export const ADVISOR = { type: "advisor_20260301", name: "advisor", model: "claude-opus-5" };

/** A client that keeps its history. */
export class Chat {
  messages = [];

  constructor(url, settings = {}) {
    this.url = url;
    this.settings = { model: "claude-sonnet-5", max_tokens: 4096, tools: [ADVISOR], ...settings };
  }

  /** Sends the history as it is, and returns the text of the response. */
  async post({ betas, ...settings } = {}) {
    const body = { ...this.settings, messages: this.messages, ...settings };
    return (await send(`${this.url}/v1/messages`, body, { betas })).text();
  }

  /** Streams the reply, and then takes it whole from the transcript, which spares us an SSE parser. */
  async stream(content) {
    this.messages.push({ role: "user", content });
    await this.post({ stream: true });
    const [origin, id = "default"] = this.url.split("/s/");
    const { exchanges } = await (await fetch(`${origin}/_mock/sandboxes/${id}/transcript`)).json();
    return this.#keep(exchanges.at(-1).response.body);
  }

  say(content, settings) {
    this.messages.push({ role: "user", content });
    return this.resume(settings);
  }

  async resume(settings) {
    return this.#keep(JSON.parse(await this.post(settings)));
  }

  /** Answers each client call of the latest reply. */
  answerCalls(content = "ok") {
    const calls = this.messages.at(-1).content.filter(({ type }) => type === "tool_use");
    return this.say(calls.map(({ id }) => ({ type: "tool_result", tool_use_id: id, content })));
  }

  #keep(reply) {
    if (reply.content) this.messages.push({ role: "assistant", content: reply.content });
    return reply;
  }
}

/** Whether the middle of an element is on the screen, with nothing over it. */
export function isInSight(locator) {
  return locator.evaluate((element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  });
}
