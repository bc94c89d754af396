import assert from "node:assert/strict";
import Anthropic from "@anthropic-ai/sdk";
import { bug, MODEL, sandbox } from "./fake.mjs";

const ask = { model: MODEL, max_tokens: 1000, messages: [{ role: "user", content: "Hi." }] };
const messages = (baseURL) => new Anthropic({ baseURL, apiKey: "dummy" }).beta.messages;

await bug("no_empty_content", async () => {
  const url = await sandbox('[say: "", say: Wait., stop: pause_turn, say: Done.]');
  const runner = messages(url).toolRunner({ ...ask, tools: [], thread: false });
  await assert.rejects(runner.runUntilDone(), /must be non-empty/);
});
