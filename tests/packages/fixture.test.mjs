// The installed npm packages: their command and their fixture.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { explore, mockvisor } from "mockvisor";

const COMMAND = "node_modules/.bin/mockvisor";
const HELLO = "otherwise: [say: Hello.]";

function send({ baseURL, apiKey }, settings) {
  const headers = {
    "x-api-key": apiKey,
    "anthropic-version": "2023-06-01",
    "content-type": "application/json",
  };
  const messages = [{ role: "user", content: "Hi." }];
  const body = JSON.stringify({ model: "claude-sonnet-5", max_tokens: 99, messages, ...settings });
  return fetch(`${baseURL}/v1/messages`, { method: "POST", headers, body });
}

/** The reply's text, or the status of an error. */
async function ask(fake, settings) {
  const response = await send(fake, settings);
  return (await response.json()).content?.[0].text ?? response.status;
}

async function untilGone(url) {
  const isUp = () => fetch(new URL("/_mock/health", url)).then(Boolean, () => false);
  for (let tries = 0; await isUp(); tries++) {
    assert.ok(tries < 2000, "the server lives on");
    await setTimeout(50);
  }
}

test("the command passes on its exit code and signals, and no package has a script", async () => {
  assert.equal(spawnSync(COMMAND, ["show", "absent"]).status, 2);
  const server = spawn(COMMAND, ["serve", "--port", "0", "--quiet"]);
  const [line] = await once(createInterface(server.stdout), "line");
  server.kill();
  assert.deepEqual(await once(server, "exit"), [0, null]);
  await untilGone(line.split("=")[1]);
  for (const name of ["mockvisor", `mockvisor-${process.platform}-${process.arch}`]) {
    assert.equal(JSON.parse(readFileSync(`node_modules/${name}/package.json`)).scripts, undefined);
  }
});

test("a script is taken in any form, and all share one server", async () => {
  writeFileSync("my script.yaml", "\ufeffotherwise:\r\n  - say: Hello.\r\n");
  const scripts = [
    { otherwise: [{ say: "Hello." }] },
    HELLO,
    "my script.yaml",
    pathToFileURL("my script.yaml"),
  ];
  const fakes = await Promise.all(scripts.map((script) => mockvisor(script)));
  for (const fake of fakes) {
    assert.equal(await ask(fake), "Hello.");
    assert.equal((await fake.exchanges()).length, 1);
    await fake.close();
  }
  const say = "\u{1f980} \u2028 \x7f \x85";
  const fake = await mockvisor({ otherwise: [{ say }] });
  assert.equal(await ask(fake), say);
  await fake.close();
  assert.equal(new Set(fakes.map(({ baseURL }) => new URL(baseURL).port)).size, 1);
});

test("a mistake is named", async () => {
  writeFileSync("bad.yaml", "otherwise: [sya: Hello.]");
  await assert.rejects(mockvisor("bad.yaml"), /bad\.yaml: .*Did you mean `say`/s);
  await assert.rejects(mockvisor("absent.yaml"), /ENOENT.*absent\.yaml/);
  await assert.rejects(mockvisor(HELLO, { check_script: false }), /no option `check_script`/);
});

test("closing fails on a broken must and on an unplayed step, unless told not to", async () => {
  const refused = async (options) => {
    const fake = await mockvisor(HELLO, options);
    assert.equal(await ask(fake, { max_tokens: -1 }), 400);
    return fake.close();
  };
  await assert.rejects(refused({ checkScript: false }), /^Error: request-valid \(must\).*fix:/s);
  await assert.rejects(refused({ checkRequests: false }), /^Error: These steps.*say: "Hello\."/s);
  await refused({ checkRequests: false, checkScript: false });
  await refused({ allow: ["request-valid"], checkScript: false });
});

test("a request that the script cannot answer is the script's fault", async () => {
  const calling = async (options) => {
    const fake = await mockvisor("otherwise: [tool: {name: undeclared}]", options);
    assert.equal(await ask(fake), 400);
    return fake.close();
  };
  await assert.rejects(calling({ checkRequests: false }), /The script is at fault.*undeclared/s);
  await calling({ checkScript: false });
});

test("a fake gives its verdict at once, its tools' results and its usage", async (t) => {
  const script = "otherwise: [tool: {name: read, input: {path: a}}, say: Done.]";
  const fake = await mockvisor(script, { models: { "claude-mine": { like: "claude-sonnet-5" } } });
  t.after(fake.close);
  await assert.rejects(fake.verify(), /No request arrived/);
  const settings = { model: "claude-mine", tools: [{ name: "read", input_schema: { type: "object" } }] };
  const first = await (await send(fake, settings)).json();
  const messages = [
    { role: "user", content: "Hi." },
    { role: "assistant", content: first.content },
    { role: "user", content: [{ type: "tool_result", tool_use_id: first.content[0].id, content: "A" }] },
  ];
  const second = await (await send(fake, { ...settings, messages })).json();
  await fake.verify();
  const result = { name: "read", input: { path: "a" }, content: "A", is_error: false };
  assert.deepEqual(await fake.toolResults(), [result]);
  const { input_tokens } = (await fake.usage())["claude-mine"];
  assert.equal(input_tokens, first.usage.input_tokens + second.usage.input_tokens);
  await assert.rejects(mockvisor(HELLO, { models: "claude-mine: {lik: a}" }), /option `models`.*lik/s);
});

test("node:test shows the diagnosis of a test that has failed by itself", () => {
  const failing = (words, hook) => `require("node:test")("it", async (t) => {
    const fake = await require("mockvisor").mockvisor("otherwise: [say: ${words}]");
    t.after(${hook});
    throw new Error("its own");
  });`;
  const program = failing("Unheard.", "fake.close") + failing("Unsaid.", "() => fake.close()");
  const { NODE_TEST_CONTEXT: _, ...env } = process.env;
  const { stdout, stderr } = spawnSync(process.execPath, ["-e", program], { encoding: "utf8", env });
  for (const words of [/its own/, /Unheard/, /Unsaid/]) assert.match(stdout + stderr, words);
});

test("a function gives the steps, for parallel requests too", async (t) => {
  const waiting = [];
  const fake = await mockvisor(async ({ system }) => {
    await new Promise((go) => waiting.push(go) === 3 && waiting.map((one) => one()));
    return [{ fail: { status: 529 } }, { say: system }];
  });
  t.after(fake.close);
  const askAll = () => Promise.all(["a", "b", "c"].map((system) => ask(fake, { system })));
  assert.deepEqual(await askAll(), [529, 529, 529]);
  assert.deepEqual(await askAll(), ["a", "b", "c"]);
  assert.equal(waiting.length, 3);
});

test("a function's error or bad step fails the test", async () => {
  const closing = async (stepsFor) => {
    const fake = await mockvisor(stepsFor, { checkScript: false });
    assert.equal(await ask(fake), 400);
    return fake.close();
  };
  await assert.rejects(
    closing((request) => request.absent.length),
    TypeError,
  );
  await assert.rejects(
    closing(() => [{ sya: "Hello." }]),
    /Did you mean `say`/,
  );
});

test("explore passes a sound body, and rejects with the findings of one that takes the first block", async () => {
  const blocks = async (fake) =>
    (await (await send(fake, { max_tokens: 9999, thinking: { type: "adaptive" } })).json()).content;
  const { runs } = await explore(HELLO, async (fake) => {
    assert.match((await blocks(fake)).map((block) => block.text).join(""), /Hello\./);
  });
  assert.ok(runs > 10);
  const firstBlock = async (fake) => assert.equal((await blocks(fake))[0].text, "Hello.");
  await assert.rejects(explore(HELLO, firstBlock), ({ message, findings }) => {
    return /thinking/.test(message) && findings.length > 0;
  });
  await assert.rejects(explore("otherwise: [say: Bye.]", firstBlock), { code: "ERR_ASSERTION" });
});

test("explore tries only what `only` names, and makes up a call only of what `call` names", async () => {
  const runsEveryCall = async (fake) => {
    const tools = [{ name: "delete", input_schema: { type: "object" } }];
    const messages = [{ role: "user", content: "Hi." }];
    for (;;) {
      const { content } = await (await send(fake, { tools, messages })).json();
      const call = content.find((block) => block.type === "tool_use");
      if (!call) return;
      const result = { type: "tool_result", tool_use_id: call.id, content: "Gone." };
      messages.push({ role: "assistant", content }, { role: "user", content: [result] });
    }
  };
  const only = ["refusal*"];
  assert.deepEqual(await explore(HELLO, runsEveryCall, { only }), { runs: 3, findings: [] });
  await assert.rejects(explore(HELLO, runsEveryCall, { only, call: ["delete"] }), /cut-call-not-run/);
});

test("the clock moves, and a child process gets an environment of its own", async (t) => {
  process.env.ANTHROPIC_AUTH_TOKEN = "a token";
  const fake = await mockvisor(`rate_limits: {claude-sonnet-5: {requests: 1}}\n${HELLO}`, {
    checkRequests: false,
  });
  t.after(fake.close);
  assert.deepEqual([await ask(fake), await ask(fake)], ["Hello.", 429]);
  await fake.advanceClock(60_000);
  assert.equal(await ask(fake), "Hello.");
  const { ANTHROPIC_BASE_URL, ANTHROPIC_AUTH_TOKEN, PATH } = fake.env;
  assert.deepEqual(
    [ANTHROPIC_BASE_URL, ANTHROPIC_AUTH_TOKEN, PATH],
    [fake.baseURL, undefined, process.env.PATH],
  );
});

test("the server neither holds its process nor outlives it", async () => {
  for (const ending of ["", "process.kill(process.pid, 'SIGKILL')"]) {
    const program = `require("mockvisor").mockvisor(() => []).then((fake) => { console.log(fake.baseURL); ${ending} })`;
    const { stdout, error } = spawnSync(process.execPath, ["-e", program], {
      encoding: "utf8",
      timeout: 120_000,
    });
    assert.equal(error, undefined);
    await untilGone(stdout.trim());
  }
});

test("jest's test files share their process's server", () => {
  mkdirSync("shared-server");
  for (const name of ["one", "two"]) {
    const save = `require("fs").writeFileSync("${name}.port", new URL(fake.baseURL).port)`;
    const source = `test("it", async () => { const fake = await require("mockvisor").mockvisor(); ${save} }, 120000)`;
    writeFileSync(`shared-server/${name}.test.js`, source);
  }
  const { status, stderr } = spawnSync("node_modules/.bin/jest", ["-i", "shared-server"], {
    encoding: "utf8",
  });
  assert.equal(status, 0, stderr);
  assert.equal(readFileSync("one.port", "utf8"), readFileSync("two.port", "utf8"));
});
