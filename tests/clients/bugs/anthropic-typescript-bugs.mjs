import assert from "node:assert/strict";
import Anthropic from "@anthropic-ai/sdk";
import { bug, LARGE_INTEGER, MODEL, ROUNDED, sandbox } from "./fake.mjs";

const ask = { model: MODEL, max_tokens: 1000, messages: [{ role: "user", content: "Hi." }] };
const messages = (baseURL) => new Anthropic({ baseURL, apiKey: "dummy" }).beta.messages;

await bug("no_empty_content", async () => {
  const url = await sandbox('[say: "", say: Wait., stop: pause_turn, say: Done.]');
  const runner = messages(url).toolRunner({ ...ask, tools: [], thread: false });
  await assert.rejects(runner.runUntilDone(), /must be non-empty/);
});

await bug("tool_calls_kept__and__tool_calls_run", async () => {
  const tools = [{ name: "look", input_schema: { type: "object" } }];
  const reply = await messages(await sandbox(LARGE_INTEGER)).create({ ...ask, tools });
  assert.equal(JSON.stringify(reply.content[0].input), ROUNDED);
});

await bug("stale_thinking_dropped", async () => {
  const api = messages(await sandbox("[think: Hm., say: Done.]", "prefix_mismatch: error"));
  const first = { ...ask, model: "claude-opus-5-5" };
  const { content } = await api.create(first);
  const history = [...ask.messages, { role: "assistant", content }, ...ask.messages];
  const runner = api.toolRunner({ ...first, messages: history, system: "Be brief.", tools: [] });
  await assert.rejects(runner.runUntilDone(), /bound to a different conversation/);
});
