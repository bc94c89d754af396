// No request reaches production while a sandbox is open. A second fake stands in for production.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import http from "node:http";
import http2 from "node:http2";
import https from "node:https";
import { createRequire } from "node:module";
import { connect } from "node:net";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { after, afterEach, test } from "node:test";
import { promisify } from "node:util";
import Anthropic from "@anthropic-ai/sdk";
import { explore, mockvisor } from "mockvisor";

// The fake refuses any other key, so an answer shows that the real one was replaced.
const saying = (say) => ({ api_key: "dummy", otherwise: [{ say }] });
const QUESTION = { model: "claude-sonnet-5", max_tokens: 99, messages: [{ role: "user", content: "Hi." }] };
const ask = async (client) => (await client.messages.create(QUESTION)).content[0].text;

const words = ["serve", "--port", "0", "--quiet", "--until-stdin-closes"];
const standIn = spawn("node_modules/.bin/mockvisor", words);
const production = (await once(createInterface(standIn.stdout), "line"))[0].split("=")[1];
after(() => standIn.stdin.end());
Object.assign(process.env, { ANTHROPIC_BASE_URL: production, ANTHROPIC_API_KEY: "real" });

async function takeProductionRequests() {
  const route = `${production}/_mock/sandboxes/default`;
  const { exchanges } = await (await fetch(`${route}/transcript`)).json();
  await fetch(route, { method: "DELETE" });
  return exchanges.length;
}
afterEach(async () => assert.equal(await takeProductionRequests(), 0));

test("a client is redirected while a sandbox is open, and only then", async () => {
  const early = new Anthropic();
  await ask(early);
  const first = await mockvisor(saying("One."));
  const cached = new Anthropic({ baseURL: first.baseURL, apiKey: first.apiKey });
  const withToken = new Anthropic({ apiKey: null, authToken: "real" });
  assert.deepEqual([await ask(early), await ask(withToken)], ["One.", "One."]);
  await first.close();
  const second = await mockvisor(saying("Two."));
  assert.deepEqual(
    [await ask(cached), await early.beta.messages.stream(QUESTION).finalText()],
    ["Two.", "Two."],
  );
  await second.close();
  await ask(early);
  assert.equal(await takeProductionRequests(), 2);
});

test("a request that cannot be led to one sandbox fails, and is not sent", async () => {
  const failsWith = (words) => (error) => words.test(error.cause.cause.message);
  const one = await mockvisor(saying("One."));
  const [usual] = [2, 1].flatMap(
    (version) => globalThis[Symbol.for(`undici.globalDispatcher.${version}`)] ?? [],
  );
  const dispatcher = new usual.constructor();
  const withOwn = new Anthropic({ maxRetries: 0, fetchOptions: { dispatcher } });
  await assert.rejects(ask(withOwn), failsWith(/dispatcher of its own/));
  await dispatcher.close();
  const two = await mockvisor(saying("Two."));
  await assert.rejects(ask(new Anthropic({ maxRetries: 0 })), failsWith(/Several sandboxes are open/));
  for (const fake of [one, two]) {
    await ask(new Anthropic({ baseURL: fake.baseURL, apiKey: fake.apiKey }));
    assert.equal((await fake.exchanges()).length, 1);
    await fake.close();
  }
});

async function askBy(library, base, options) {
  const headers = { "x-api-key": "real", "anthropic-version": "2023-06-01" };
  const request = library.request(`${base}/v1/messages`, { method: "POST", headers, ...options });
  const [response] = await once(request.end(JSON.stringify(QUESTION)), "response");
  return (await json(response)).content[0].text;
}

test("node:http and node:https are redirected past a kept connection and a proxy", async (t) => {
  const agent = new http.Agent({ keepAlive: true });
  t.after(() => agent.destroy());
  await askBy(http, production, { agent });
  assert.equal(await takeProductionRequests(), 1);
  const secure = production.replace("http:", "https:");
  process.env.ANTHROPIC_API_URL = secure;
  t.after(() => delete process.env.ANTHROPIC_API_URL);

  const fake = await mockvisor(saying("One."));
  assert.equal(await askBy(http, production, { agent }), "One.");
  assert.equal(await askBy(https, secure), "One.");
  assert.equal(await askBy(http, production, { path: `${secure}/v1/messages` }), "One.");
  const createConnection = () => connect(new URL(production).port, "127.0.0.1");
  await assert.rejects(askBy(http, production, { createConnection }), /makes its own connection/);
  assert.throws(() => http2.connect(production), /does not speak HTTP\/2/);
  const other = await mockvisor(saying("Two."), { checkRequests: false, checkScript: false });
  await assert.rejects(askBy(http, production), /Several sandboxes are open/);
  await other.close();
  await fake.close();
  assert.equal(await takeProductionRequests(), 0);
  await askBy(http, production, { agent });
  assert.equal(await takeProductionRequests(), 1);
});

test("explore stops a body that hangs, and what that sends later goes nowhere", async () => {
  const early = new Anthropic({ maxRetries: 0 });
  let wake, late;
  const hangsOnErrors = () =>
    ask(early).catch(() => {
      late = new Promise((resolve) => (wake = resolve)).then(() => ask(early));
      return late;
    });
  const options = { only: ["40[12]-lasting"], timeoutMs: 10_000 };
  await assert.rejects(explore(saying("One."), hangsOnErrors, options), /had not ended after 10 s/);
  wake();
  await assert.rejects(late, (error) => /has stopped/.test(error.cause.cause.message));
  assert.equal(await takeProductionRequests(), 0);
  await ask(early);
  assert.equal(await takeProductionRequests(), 1);
});

const RUNNERS = {
  vitest: {
    file: "app.test.mjs",
    start: `import { test, describe, beforeEach, afterEach } from "vitest";
      import { createRequire } from "node:module";
      const require = createRequire(import.meta.url);
      const [together, concurrent, limit] = [describe, test.concurrent, [120000]];`,
    command: ["node_modules/.bin/vitest", "run", "--root"],
  },
  jest: {
    file: "app.test.js",
    start: "const [together, concurrent, limit] = [describe, test.concurrent, [120000]];",
    command: ["node_modules/.bin/jest"],
  },
  "node:test": {
    file: "app.test.cjs",
    start: `const { test, describe, beforeEach, afterEach } = require("node:test");
      const together = (name, body) => describe(name, { concurrency: true }, body);
      const [concurrent, limit] = [test, []];`,
    command: [process.execPath, "--test"],
  },
};

const SUITE = `
  const assert = require("node:assert");
  const { mockvisor } = require("mockvisor");
  const client = new (require("@anthropic-ai/sdk").Anthropic)();
  const saying = ${saying};
  const ask = async () => (await client.messages.create(${JSON.stringify(QUESTION)})).content[0].text;

  describe("opened in a hook", () => {
    let fake, count = 0;
    beforeEach(async () => { fake = await mockvisor(saying("Answer " + ++count)); }, ...limit);
    afterEach(() => fake.close(), ...limit);
    for (const n of [1, 2]) test("in turn", async () => assert.equal(await ask(), "Answer " + n), ...limit);
  });

  together("open at once", () => {
    const arrived = [];
    const allOpen = () => new Promise((go) => arrived.push(go) === 3 && arrived.forEach((one) => one()));
    for (const answer of "abc") concurrent("at once", async () => {
      const fake = await mockvisor(saying(answer));
      await allOpen();
      assert.equal(await ask(), answer);
      await fake.close();
    }, ...limit);
  });

  test("a warning", async () => {
    const fake = await mockvisor("otherwise:\\n  - say: I fixed #42");
    await ask();
    await fake.close();
  }, ...limit);
`;

for (const [runner, { file, start, command }] of Object.entries(RUNNERS)) {
  test(`in ${runner}, a client made at import is served by each test's own sandbox`, async () => {
    const folder = `at-import-${runner.replace(":", "-")}`;
    mkdirSync(folder);
    writeFileSync(`${folder}/${file}`, start + SUITE);
    const { NODE_TEST_CONTEXT: _, ...env } = process.env;
    const target = runner === "vitest" ? folder : `${folder}/${file}`;
    const { stdout, stderr } = await promisify(execFile)(command[0], [...command.slice(1), target], { env });
    assert.match(stdout + stderr, /6 passed|pass 6/);
    assert.match(stdout + stderr, /MockvisorWarning/);
  });
}

test("the vendor's host is known to the function that matches it", async () => {
  const { isProduction } = createRequire(import.meta.url)("../node_modules/mockvisor/redirect.js");
  const response = await fetch(`${production}/_mock/sandboxes?script=default`, { method: "POST" });
  const { environment } = await response.json();
  const matches = (url) => isProduction(new URL(url), environment.production);
  assert.ok(matches("https://api.anthropic.com/v1/messages?beta=true"));
  assert.ok(matches("https://API.anthropic.com.:443"));
  assert.ok(matches("https://bedrock-runtime.us-east-1.amazonaws.com/model/m/invoke"));
  assert.ok(!matches("https://api.anthropic.com.example/v1/messages"));
  assert.ok(!matches("https://example.test/api.anthropic.com/"));
});
