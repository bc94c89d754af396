// The inspector says why a response played, what the model saw, and what the judge found.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Chat, MARKUP, send, serve, shown, visit } from "./support.mjs";

const LOOK = { name: "look", input_schema: { type: "object" } };
const look = { tool: { name: "look" } };
const COMPACTING = { context_management: { edits: [{ type: "compact_20260112" }] } };
const PIXEL =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

async function isOneConversation(page, requests) {
  await shown(page, "#sandboxes h2", `${requests} requests`);
  await shown(page, "#reader > header", `${requests} requests`);
  assert.equal(await page.locator(".conversation").count(), 1);
}

test("a response names its entry and steps, and why the other entries did not match", async (t) => {
  const fake = await serve(t, ["pool.yaml"]);
  await new Chat(fake.url, { tools: [] }).say("Something else.");
  await visit(fake.inspector, async (page) => {
    const played = await shown(page, ".played", "otherwise of pool.yaml: say");
    await played.locator("summary").click();
    await shown(played, "p", /otherwise\.0 advisor.*skipped/);
    await shown(played, "p", /turns\.0 user_says.*worker pool/);
    await shown(played, "p", /turns\.1 user_says.*flaky/);

    await new Chat(await fake.sandbox({ turns: [{ when: { user_says: MARKUP }, steps: [] }] })).say(
      "No entry.",
    );
    await page.getByLabel("Follow the newest").check();
    await shown(page, ".played", /No entry of sb.*turns\.0 user_says.*planted/s);
  });
});

test("cleared results are marked in what the model saw, a result has its call's name, and images are drawn", async (t) => {
  const fake = await serve(t);
  const edit = {
    type: "clear_tool_uses_20250919",
    trigger: { type: "tool_uses", value: 1 },
    keep: { type: "tool_uses", value: 1 },
  };
  const url = await fake.sandbox({ otherwise: [look, look, { say: "Seen." }] });
  const chat = new Chat(url, { tools: [LOOK], context_management: { edits: [edit] } });
  const image = { type: "image", source: { type: "base64", media_type: "image/png", data: PIXEL } };
  const elsewhere = { type: "image", source: { type: "url", url: "https://example.test/cat.png" } };
  await chat.say([image, elsewhere, { type: "text", text: "Look." }]);
  await chat.answerCalls("The old result. ".repeat(50));
  await chat.answerCalls([image]);
  await visit(fake.inspector, async (page) => {
    const saw = await shown(page, '[data-number="3"] .saw', "1 block cleared");
    assert.equal(await page.locator(".saw").count(), 1);
    await shown(page, '[data-number="2"] .sent .step', /^tool resultlook The old result/);
    const widths = (images) => Promise.all(images.map((one) => one.decode().then(() => one.naturalWidth)));
    assert.deepEqual(await page.locator(".picture").evaluateAll(widths), [1, 1]);
    await saw.locator("summary").first().click();
    await shown(saw, ".step", /look result cleared/);
    assert.doesNotMatch(await saw.textContent(), /The old result/);
  });
});

test("a conversation goes on across a compaction, whether the client keeps the old messages or not", async (t) => {
  const fake = await serve(t);
  const turns = [
    [{ say: "One." }],
    [{ compact: { summary: "So far, so good." } }, { say: "Two." }],
    [{ say: "Three." }],
    [{ say: "Four." }],
  ];
  const url = await fake.sandbox({ turns: turns.map((steps) => ({ steps })) });
  const chat = new Chat(url, COMPACTING);
  for (const text of ["Start.", "Go on.", "More."]) await chat.say(text);
  chat.messages.splice(0, 3);
  await chat.say("Last.");
  await visit(fake.inspector, async (page) => {
    await isOneConversation(page, 4);
    const saw = await shown(page, '[data-number="3"] .saw', "a summary in place of 3 blocks");
    await saw.locator("summary").first().click();
    assert.deepEqual(await saw.locator(".words").allTextContents(), ["So far, so good.", "Two.", "More."]);
    await shown(page, '[data-number="4"] .sent', "3 blocks replaced by a summary");
    assert.equal(await page.locator(".lost, .changed").count(), 0);
  });
});

test("a conversation goes on across a summary on demand, and across the client's own", async (t) => {
  const fake = await serve(t);
  const summary = {
    when: { user_says: "Sum up" },
    steps: [{ say: "<summary>\nThe user counted to three.\n</summary>" }],
  };
  const chat = new Chat(await fake.sandbox({ turns: [summary], otherwise: [{ say: "Yes." }] }));
  const betas = "advisor-tool-2026-03-01,compact-2026-09-04";
  for (const text of ["One.", "Two."]) await chat.say(text);
  const part = { messages: chat.messages.slice(0, 2), compaction: { type: "summarize" }, betas };
  const { content } = JSON.parse(await chat.post(part));
  chat.messages.splice(0, 2, { role: "assistant", content });
  for (const text of ["Three.", "Sum up."]) assert.ok((await chat.say(text, { betas })).content);
  chat.messages = [];
  await chat.say("Earlier in this session: The user counted to three.");
  await visit(fake.inspector, async (page) => {
    await isOneConversation(page, 6);
    for (const number of [4, 6])
      await shown(page, `[data-number="${number}"] .sent`, "replaced by a summary");
    assert.equal(await page.locator(".lost, .changed").count(), 0);
  });
});

test("a conversation goes on across a thread that has expired", async (t) => {
  const fake = await serve(t);
  const chat = new Chat(fake.url, { system: "Be brief." });
  const { id } = await chat.say("Start.", { thread: { type: "create" } });
  await send(`${fake.inspector}sandboxes/default/clock`, { advance_ms: 600_000 });
  const thread = { type: "continue", previous_message_id: id };
  const messages = [{ role: "user", content: "Go on." }];
  assert.match(
    await chat.post({ thread, messages, system: undefined, tools: undefined }),
    /thread_not_found/,
  );
  await chat.say("Go on.", { thread: { type: "create" } });
  await visit(fake.inspector, async (page) => {
    await isOneConversation(page, 3);
    assert.equal(await page.locator(".lost, .changed").count(), 0);
  });
});

test("a dropped system prompt, an incomplete block, a refusal and a finding are all shown", async (t) => {
  const fake = await serve(t);
  const refusing = { when: { user_says: "Bad" }, steps: [{ refusal: { category: "cyber" } }] };
  const url = await fake.sandbox({ turns: [refusing], otherwise: [{ say: "A long answer. ".repeat(40) }] });
  const forgetful = new Chat(url, { system: "Be brief." });
  await forgetful.say("Forgetful.");
  await forgetful.say("Again.", { system: undefined, tools: [LOOK] });
  await new Chat(url).say("Bad.");
  const resumable = {
    max_tokens: 20,
    resumption: { type: "enabled" },
    tools: [],
    betas: "resumption-2026-10-08",
  };
  assert.ok((await new Chat(url).say("Cut short.", resumable)).incomplete_content);
  const meddling = new Chat(
    await fake.sandbox({ otherwise: [{ tool: { name: "look", input: { at: 1 } } }, { say: "Seen." }] }),
    { tools: [LOOK] },
  );
  (await meddling.say("Meddling.")).content[0].input = { at: 2 };
  await meddling.answerCalls();

  await visit(fake.inspector, async (page) => {
    await shown(page, '[data-number="2"] .fault', /Check.*Fix/s);
    await (await shown(page, ".conversation", "Forgetful.")).click();
    await shown(page, ".changed", /system prompt was dropped.*Be brief/);
    await shown(page, ".changed", /Tools dropped advisor.*Tools added look/);
    await (await shown(page, ".conversation", "Cut short.")).click();
    await shown(page, ".served .step", /A long answer.*incomplete_content/);
    await page.getByLabel("Problems").check();
    await (await shown(page, ".conversation", "model refused")).click();
    await shown(page, ".served .cut", "The model refused. cyber");
    await shown(page, ".conversation", "Meddling.");
    assert.equal(await page.locator(".conversation", { hasText: "Cut short." }).count(), 0);
  });
});
