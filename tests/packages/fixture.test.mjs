// The installed npm packages: their command and their fixture.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { mockvisor } from "mockvisor";

const COMMAND = "node_modules/.bin/mockvisor";
const HELLO = "otherwise: [say: Hello.]";

/** The reply's text, or the status of an error. */
async function ask({ baseURL, apiKey }, settings) {
  const headers = {
    "x-api-key": apiKey,
    "anthropic-version": "2023-06-01",
    "content-type": "application/json",
  };
  const messages = [{ role: "user", content: "Hi." }];
  const body = JSON.stringify({ model: "claude-sonnet-5", max_tokens: 99, messages, ...settings });
  const response = await fetch(`${baseURL}/v1/messages`, { method: "POST", headers, body });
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
  assert.equal(await ask(await mockvisor({ otherwise: [{ say }] })), say);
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
    const program = `require("mockvisor").mockvisor().then((fake) => { console.log(fake.baseURL); ${ending} })`;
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
