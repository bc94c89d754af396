// What the inspector shows of an exchange.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ADVISOR, Chat, MARKUP, overflowsSideways, send, serve, shown, visit } from "./support.mjs";

const BASH = { name: "run_bash", input_schema: { type: "object" } };

test("a consultation shows its wait, advice and tokens, and a refusal shows its place", async (t) => {
  const fake = await serve(t, ["pool.yaml"]);
  await new Chat(fake.url).say("Plan the schema migration.");
  const flaky = new Chat(fake.url);
  await flaky.stream("Why is this test flaky?");
  flaky.messages.pop();
  await flaky.post({ stream: true });
  const chat = new Chat(fake.url, { tools: [{ ...ADVISOR, caching: { type: "ephemeral" } }, BASH] });
  const reply = await chat.stream("Build a worker pool with graceful shutdown.");
  // The client loses the advisor's call, and keeps its result.
  chat.messages[1].content = reply.content.filter(({ type }) => type !== "server_tool_use");
  await chat.stream([
    { type: "tool_result", tool_use_id: reply.content.at(-1).id, content: "ok  pool  1.2s" },
  ]);

  const check = async (page) => {
    await shown(page, ".wait", "2 min 15 s · 4 pings");
    assert.equal(await page.locator(".ping").count(), 4);
    const advice = await shown(page, ".served .advice", "Close the input channel first");
    await shown(advice, "summary", reply.content[2].content.encrypted_content.slice(0, 20));

    const rows = await page.locator(".tokens tbody tr").allInnerTexts();
    const expected = reply.usage.iterations.map((used) => [
      used.type === "advisor_message" ? "advisor" : "executor",
      used.model ?? reply.model,
      ...["input", "cache_read_input", "cache_creation_input", "output"].map((kind) =>
        used[`${kind}_tokens`].toLocaleString("en-US"),
      ),
    ]);
    assert.deepEqual(
      rows.map((row) => row.trim().split(/\s+/)),
      expected,
    );

    await shown(page, ".lost", "1 block from before, not sent back");
    const fault = await shown(page, ".fault", "Refused by the rule");
    await shown(fault, ".facts", /Fix.+messages\.1\.content\.1/);
    const finding = await shown(page, ".fault", "server-blocks-kept");
    await shown(finding, ".marked", "advisor_tool_result");
    assert.equal(await page.locator(".marked").count(), 1);
    await page.locator("main").evaluate((main) => main.scrollTo(0, 0));
    if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });

    await page.setViewportSize({ width: 380, height: 700 });
    assert.equal(await overflowsSideways(page, "main"), false);

    await (await shown(page, ".conversation", "flaky")).click();
    await shown(page, ".cut", "ended too early halfway through the block above");
    await shown(page, ".unsent", /never sent.*I froze it/);
    await shown(page, '[data-number="3"] .sent', "sent again");
  };
  await visit(fake.inspector, check, { viewport: { width: 1200, height: 1280 } });
});

test("markup stays text, and a request of any shape is shown", async (t) => {
  const fake = await serve(t);
  const otherwise = [{ advisor: { advice: MARKUP } }, { say: MARKUP }];
  const url = await fake.sandbox({ lenient: true, otherwise });
  const odd = [
    null,
    7,
    { role: { id: "planted" }, content: [null, [], { type: "text", text: { id: "planted" } }] },
  ];
  for (const body of [MARKUP, { model: { id: "planted" }, system: [null], tools: [null], messages: odd }]) {
    await send(`${url}/v1/messages`, body);
  }
  await new Chat(url, { max_tokens: undefined }).say("No limit.");
  await new Chat(url, { system: MARKUP, [MARKUP]: true }).say(MARKUP);

  await visit(fake.inspector, async (page) => {
    await shown(page, ".note", "planted");
    for (const selector of [".step.user .words", ".advice .words", ".step.executor .words", "#reader h2"]) {
      assert.equal(await page.locator(selector).textContent(), MARKUP);
    }
    await page.getByText("Request JSON").click();
    for (const conversation of await page.locator(".conversation").all()) await conversation.click();
    await shown(page, ".fault", "Refused");
    await (await shown(page, ".conversation", "No limit.")).click();
    await shown(page, ".marked", /max_tokens.*is missing/);
  });
});

test("other routes are grouped, and a session's stream grows in place", async (t) => {
  const fake = await serve(t, ["pool.yaml"]);
  const call = async (route, body) => (await send(`${fake.url}/v1/${route}`, body)).json();
  const params = { model: "claude-sonnet-5", messages: [{ role: "user", content: "Hello." }] };
  const counted = await call("messages/count_tokens", params);
  await call("messages/batches", { requests: [{ custom_id: "one", params: { ...params, max_tokens: 9 } }] });
  const multiagent = { type: "multiagent_20261001", advisor: { type: "enabled", model: ADVISOR.model } };
  const agent = await call("agents", { name: "Builder", model: params.model, multiagent });
  const environment = await call("environments", { name: "Test" });
  const session = await call("sessions", { agent: agent.id, environment_id: environment.id });
  const stream = await send(`${fake.url}/v1/sessions/${session.id}/events/stream`);

  await visit(fake.inspector, async (page) => {
    await shown(page, ".exchange", "/events/stream");
    const events = [{ type: "user.message", content: [{ type: "text", text: "Hello." }] }];
    await call(`sessions/${session.id}/events`, { events });
    await shown(page, ".events .advice", "Keep it simple.");
    await shown(page, ".events", "session.status_idle");
    const titles = [`Session ${session.id}`, "Agents and environments", "Message batches", "Token counts"];
    assert.deepEqual(await page.locator(".conversation .title").allTextContents(), titles);
    await (await shown(page, ".conversation", "Token counts")).click();
    await shown(page, ".served .line", `input_tokens${counted.input_tokens}`);
  });
  await stream.body.cancel();
});
