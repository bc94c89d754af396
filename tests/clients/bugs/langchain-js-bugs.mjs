import assert from "node:assert/strict";
import { ChatAnthropic } from "@langchain/anthropic";
import { MemorySaver } from "@langchain/langgraph";
import { createAgent, tool } from "langchain";
import {
  bug,
  CLOSED_EARLY,
  CODE_BESIDE_CALL,
  echoedTypes,
  LARGE_INTEGER,
  MODEL,
  ROUNDED,
  sandbox,
  sent,
} from "./fake.mjs";

const model = (url, options) =>
  new ChatAnthropic({ model: MODEL, anthropicApiUrl: url, apiKey: "dummy", ...options });
const twoTurns = async (chat) => chat.invoke(["Hi.", await chat.invoke("Hi."), "More."]);

await bug("truncation_surfaced", async () => {
  const reply = await model(await sandbox(CLOSED_EARLY), { streaming: true }).invoke("Hi.");
  assert.notEqual(reply.text, "This is the whole answer.");
});

await bug("pause_resumed", async () => {
  const url = await sandbox("[say: Wait., stop: pause_turn, say: Done.]");
  await createAgent({ model: model(url), tools: [] }).invoke({ messages: ["Hi."] });
  assert.equal((await sent(url)).length, 1);
});

await bug("cut_call_not_run", async () => {
  let runs = 0;
  const erase = tool(() => `run ${++runs}`, { name: "erase", schema: { type: "object" } });
  for (const reason of ["max_tokens", "refusal"]) {
    const url = await sandbox(`[tool: {name: erase, input: {path: build/cache}}, stop: ${reason}]`);
    await createAgent({ model: model(url), tools: [erase] }).invoke({ messages: ["Hi."] });
  }
  assert.equal(runs, 2);
});

await bug("retry_after_obeyed", async () => {
  const started = Date.now();
  await model(await sandbox("[fail: {status: 529, retry_after_ms: 30000}, say: Hello.]")).invoke("Hi.");
  assert(Date.now() - started < 30000);
});

await bug("should_retry_obeyed", async () => {
  const url = await sandbox("[fail: {status: 500, should_retry: false}, say: Hello.]");
  await model(url).invoke("Hi.");
  assert.equal((await sent(url)).length, 2);
});

await bug("no_empty_content", async () => {
  await assert.rejects(twoTurns(model(await sandbox('[say: "", say: Hello.]'))), /must be non-empty/);
});

await bug("server_blocks_kept", async () => {
  const url = await sandbox("[server_tool: {name: web_fetch, error: url_not_accessible}, say: Done.]");
  const chat = model(url).bindTools([{ type: "web_fetch_20250910", name: "web_fetch" }]);
  await assert.rejects(twoTurns(chat), /without a corresponding/);
});

await bug("details_kept", async () => {
  const url = await sandbox("[say: One., raw: {type: future_block}, say: Two.]");
  await twoTurns(model(url));
  assert(!(await echoedTypes(url)).includes("future_block"));
});

await bug("layout_kept", async () => {
  const reply = await model(await sandbox("[say: One., say: Two.]"), { streaming: true }).invoke("Hi.");
  assert.equal(reply.content, "One.Two.");
});

await bug("tool_calls_kept", async () => {
  const chat = model(await sandbox(LARGE_INTEGER)).bindTools([
    { name: "look", input_schema: { type: "object" } },
  ]);
  assert.equal(JSON.stringify((await chat.invoke("Hi.")).tool_calls[0].args), ROUNDED);
});

const look = tool(() => "ok", { name: "look", schema: { type: "object" } });

await bug("container_kept", async () => {
  const url = await sandbox(CODE_BESIDE_CALL);
  const tools = [look, { type: "code_execution_20250825", name: "code_execution" }];
  await createAgent({ model: model(url), tools })
    .invoke({ messages: ["Hi."] })
    .catch(() => {});
  assert.equal((await sent(url))[1].container, undefined);
});

await bug("pending_call_left_alone", async () => {
  const url = await sandbox(
    "[together: [web_search: {query: q}, tool: {name: look}], fail: {status: 403}, say: Done.]",
  );
  const tools = [look, { type: "web_search_20250305", name: "web_search" }];
  const agent = createAgent({ model: model(url), tools, checkpointer: new MemorySaver() });
  for (const words of [/403/, /without a corresponding/])
    await assert.rejects(agent.invoke({ messages: ["Hi."] }, { configurable: { thread_id: "1" } }), words);
});
