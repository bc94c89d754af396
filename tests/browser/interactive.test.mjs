// A person as the model: the form, and the script that is saved.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { ADVISOR, Chat, MARKUP, newFolder, overflowsSideways, serve, shown, visit } from "./support.mjs";

const run = promisify(execFile);
const REAL_SPEED = 1;

/** Text that would be something else, if it were taken for markup, YAML or a template. */
const TRICKY = `${MARKUP}\n- say: #no {{ 1 + 1 }} {% if %} "\\ \u0085\u007f 😀\n  yes `;

function interactive(t, scripts = [], speed = REAL_SPEED) {
  return serve(t, [...scripts, "--interactive"], 0, speed);
}

/** The form of the request that has this text. */
async function formFor(page, text) {
  const card = page.locator(".waiting", { has: page.locator(".sent", { hasText: text }) });
  await card.waitFor();
  return {
    card,
    field: (name) => card.locator(`[name=${JSON.stringify(name)}]`),
    click: (name) => card.getByRole("button", { name, exact: true }).click(),
  };
}

async function savedScript(page, button = "Save as a script") {
  const download = page.waitForEvent("download");
  await page.getByRole("button", { name: button }).click();
  return readFileSync(await (await download).path(), "utf8");
}

async function replaying(t, script) {
  const path = join(newFolder(t), "played.yaml");
  writeFileSync(path, script);
  return (await serve(t, [path])).url;
}

/** A folder that holds the Python package as pip would leave it. Building the wheel is for tests/packages. */
function installedPackage(t) {
  const folder = newFolder(t);
  for (const part of ["bin", "mockvisor-0.dist-info"]) mkdirSync(join(folder, part));
  symlinkSync(resolve("../../packages/python/mockvisor"), join(folder, "mockvisor"));
  symlinkSync(process.env.MOCKVISOR, join(folder, "bin/mockvisor"));
  writeFileSync(join(folder, "mockvisor-0.dist-info/METADATA"), "Name: mockvisor\nVersion: 0\n");
  writeFileSync(join(folder, "mockvisor-0.dist-info/RECORD"), "bin/mockvisor,,\n");
  return folder;
}

/** What a reply says, without the ids that a replay works out anew. */
function gist({ content, stop_reason, error }) {
  const blocks = content?.map(({ type, text, name, input, content }) => ({
    type,
    text,
    name,
    input,
    content,
  }));
  return { blocks, stop_reason, error: error?.type };
}

test("the page on offline work leads from an empty folder to a test that passes", async (t) => {
  const page = readFileSync("../../docs/offline.md", "utf8");
  const files = new Map([...page.matchAll(/^```\w+\n# (\S+)\n(.*?)^```/gms)].map(([, ...file]) => file));
  const cwd = newFolder(t);
  for (const name of ["weather.py", "test_weather.py"]) writeFileSync(join(cwd, name), files.get(name));
  const fake = await interactive(t);
  await visit(fake.inspector, async (page) => {
    // Python takes long to import the SDK on a busy machine.
    page.setDefaultTimeout(120_000);
    await shown(page, "#interactive", "You are the model");
    const env = { ...process.env, ANTHROPIC_BASE_URL: fake.url, ANTHROPIC_API_KEY: "any" };
    const app = run(process.env.PYTHON, ["weather.py", "Do I need a coat in Oslo?"], {
      cwd,
      env,
      signal: t.signal,
    });
    const first = await formFor(page, "Do I need a coat");
    assert.match(await page.title(), /^\(1\)/);
    await first.click("Add a tool call");
    await first.field("city").fill("Oslo");
    await first.click("Send");
    const second = await formFor(page, "Rain in Oslo");
    await second.field("answer").fill("Yes, it is raining.");
    await second.click("Send");
    assert.equal((await app).stdout, "Yes, it is raining.\n");
    await shown(page, ".served", "Yes, it is raining.");
    await shown(page, ".played", "Given by a person: say");
    const script = await savedScript(page);
    assert.equal(script, files.get("played.yaml"));
    writeFileSync(join(cwd, "played.yaml"), script);
  });
  const env = { ...process.env, PYTHONPATH: installedPackage(t), PYTHONDONTWRITEBYTECODE: "1" };
  const { stdout } = await run(process.env.PYTHON, ["-m", "pytest", "-p", "mockvisor.pytest_plugin"], {
    cwd,
    env,
  });
  assert.match(stdout, /1 passed/);
});

test("advice, pauses and failures play, and the saved script replays them with every character", async (t) => {
  const tool = {
    name: "note",
    description: MARKUP,
    input_schema: { type: "object", properties: { text: { type: "string", description: MARKUP } } },
  };
  const settings = { tools: [{ ...ADVISOR, model: "claude-opus-4-8" }, tool] };
  const converse = async (url) => {
    const chat = new Chat(url, settings);
    const replies = [await chat.say("First."), await chat.resume(), await chat.resume(), await chat.resume()];
    replies.push(await chat.answerCalls("Noted."), await chat.say(TRICKY));
    return replies.map(gist);
  };
  const fake = await interactive(t);
  await visit(fake.inspector, async (page) => {
    const played = converse(fake.url);
    const next = async (requests) => {
      await shown(page, "#reader > header", `${requests} request`);
      return formFor(page, "");
    };
    let form = await formFor(page, "First.");
    await form.click("Send and pause");
    await shown(form.card, ".mistake", "Type an answer first.");
    await form.click("Fail");
    form = await next(1);
    await form.field("advice").fill(TRICKY);
    await form.click("Send and pause");
    form = await next(2);
    await form.field("answer").fill("Thinking on.");
    await form.click("Send and pause");
    form = await next(3);
    await form.field("advisor-error").selectOption("overloaded");
    for (const text of [TRICKY, "null"]) {
      await form.click("Add a tool call");
      await form.card.locator(".call textarea").last().fill(text);
    }
    assert.equal(await form.card.locator(".call .about").first().textContent(), MARKUP);
    await page.setViewportSize({ width: 380, height: 700 });
    assert.equal(await overflowsSideways(page, "main"), false);
    await form.click("Send");
    form = await next(4);
    await form.field("answer").fill(TRICKY);
    await page.keyboard.press("Control+Enter");
    form = await next(5);
    await form.card.getByLabel("How to fail").selectOption("The model refuses");
    await form.click("Fail");

    const replies = await played;
    const ends = replies.map(({ stop_reason, error }) => stop_reason ?? error);
    assert.deepEqual(ends, [
      "overloaded_error",
      "pause_turn",
      "pause_turn",
      "tool_use",
      "end_turn",
      "refusal",
    ]);
    assert.equal(replies[2].blocks[0].content.text, TRICKY);
    assert.deepEqual(
      replies[3].blocks.slice(2).map(({ input }) => input.text),
      [TRICKY, "null"],
    );
    assert.equal(replies[4].blocks[0].text, TRICKY);

    await shown(page, "#reader > header", "6 requests");
    const script = await savedScript(page);
    assert.doesNotMatch(script, /raw:|usage:|allow_rules:/);
    assert.deepEqual(await converse(await replaying(t, script)), replies);
  });
});

test("a tool's form follows its schema, and keeps what was typed while others arrive", async (t) => {
  const place = {
    type: "object",
    properties: { x: { type: "number" }, next: { $ref: "#/$defs/place" } },
    required: ["x"],
  };
  const properties = {
    count: { type: "integer" },
    mode: { enum: ["fast", 2] },
    force: { type: "boolean" },
    note: { anyOf: [{ type: "string" }, { type: "null" }] },
    tags: { type: "array", items: { type: "string" } },
    from: { $ref: "#/$defs/place" },
    anything: {},
  };
  const input_schema = { type: "object", properties, required: ["count", "mode", "note"], $defs: { place } };
  const fake = await interactive(t);
  await visit(fake.inspector, async (page) => {
    const chat = new Chat(fake.url, {
      tools: [{ name: "move", input_schema }],
      tool_choice: { type: "tool", name: "move" },
    });
    chat.messages.push({ role: "user", content: "Move it." });
    const reply = chat.post();
    const form = await formFor(page, "Move it.");
    await form.field("count").fill("many");
    await form.click("Send");
    await shown(form.card, ".mistake", "count must be a whole number");
    await form.field("count").fill("9007199254740993");

    const other = new Chat(fake.url).say("Another.");
    const otherForm = await formFor(page, "Another.");
    await shown(page, "#waiting-count", "2 waiting");
    await otherForm.field("answer").fill("Second first.");
    await otherForm.click("Send");
    assert.equal((await other).content[0].text, "Second first.");

    await form.field("mode").selectOption("2");
    await form.click("Add to tags");
    await form.field("tags item").fill("7");
    await form.field("x").first().fill("1.5");
    await form.field("anything").fill('{"a": [null]}');
    await form.click("Send");
    const input =
      '{"count":9007199254740993,"mode":2,"note":null,"tags":["7"],"from":{"x":1.5},"anything":{"a":[null]}}';
    assert.ok((await reply).includes(`"input":${input}`), await reply);

    await shown(page, "#reader h2", "Move it.");
    assert.doesNotMatch(await savedScript(page, "Only this conversation"), /Second first/);
    const both = await replaying(t, await savedScript(page));
    assert.equal((await new Chat(both).say("Another.")).content[0].text, "Second first.");
  });
});

test("a person goes on where a script ends, and a stream gets pings meanwhile", async (t) => {
  const path = join(newFolder(t), "start.yaml");
  writeFileSync(path, "{templates: true, turns: [steps: [say: 'Scripted {{ 1 + 1 }}.']]}");
  const fake = await interactive(t, [path], 1000);
  await visit(fake.inspector, async (page) => {
    const chat = new Chat(fake.url);
    await chat.say("One.");
    chat.messages.push({ role: "user", content: "Two." });
    const stream = chat.post({ stream: true });
    const form = await formFor(page, "Two.");
    await shown(form.card, ".remark", "has begun with pings");
    await form.field("answer").fill("{{ mine }}");
    await form.click("Send");
    assert.match(await stream, /^event: ping.*\{\{ mine \}\}.*message_stop/s);

    await shown(page, "#reader > header", "2 requests");
    const replay = new Chat(await replaying(t, await savedScript(page)));
    const texts = [await replay.say("One."), await replay.say("Two.")].map(({ content }) => content[0].text);
    assert.deepEqual(texts, ["Scripted 2.", "{{ mine }}"]);
  });
});
