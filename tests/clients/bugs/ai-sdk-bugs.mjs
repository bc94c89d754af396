import assert from "node:assert/strict";
import { createAnthropic } from "@ai-sdk/anthropic";
import { generateText, isStepCount, jsonSchema, streamText, tool } from "ai";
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

const messages = [{ role: "user", content: "Hi." }];
const advisor = createAnthropic({ apiKey: "dummy" }).tools.advisor_20260301({ model: "claude-opus-5" });
const look = tool({ inputSchema: jsonSchema({ type: "object" }), execute: () => "ok" });
const ask = (url, options) => ({
  model: createAnthropic({ baseURL: `${url}/v1`, apiKey: "dummy" })(MODEL),
  messages,
  stopWhen: isStepCount(5),
  ...options,
});

async function partTypes(options) {
  const types = [];
  for await (const part of streamText({ ...options, onError() {} }).stream) types.push(part.type);
  return types;
}

await bug("truncation_surfaced", async () => {
  assert(!(await partTypes(ask(await sandbox(CLOSED_EARLY)))).includes("error"));
});

await bug("advisor_beta_sent", async () => {
  const url = await sandbox("[advisor: {advice: Go.}, say: Done.]");
  const { responseMessages } = await generateText(ask(url, { tools: { advisor } }));
  const history = [...messages, ...responseMessages, { role: "user", content: "More." }];
  await assert.rejects(generateText(ask(url, { messages: history })), { statusCode: 400 });
});

await bug("pause_resumed", async () => {
  const result = await generateText(ask(await sandbox("[say: Wait., stop: pause_turn, say: Done.]")));
  assert.equal(result.text, "Wait.");
});

await bug("usage_reported", async () => {
  const result = streamText(ask(await sandbox("[say: Hello., cut: {how: close, at: after_delta}]")));
  assert.equal(await result.text, "Hello.");
  assert.equal((await result.usage).inputTokens, undefined);
});

await bug("unknown_tolerated", async () => {
  await assert.rejects(generateText(ask(await sandbox("[raw: {type: future_block}, say: Hello.]"))));
});

await bug("pings_reset_timeout", async () => {
  // The fake runs at speed 100, so a ping comes every 300 ms.
  const url = await sandbox("[say: Wait., wait: 300000, say: Done.]");
  assert((await partTypes(ask(url, { timeout: { chunkMs: 1500 } }))).includes("abort"));
});

await bug("should_retry_obeyed", async () => {
  const url = await sandbox("[fail: {status: 500, should_retry: false, retry_after_ms: 1}, say: Hello.]");
  await generateText(ask(url));
  assert.equal((await sent(url)).length, 2);
});

await bug("layout_kept", async () => {
  const url = await sandbox("[together: [tool: {name: look}, advisor: {advice: Go.}], say: Done.]");
  await generateText(ask(url, { tools: { advisor, look } }));
  assert.deepEqual(await echoedTypes(url), ["server_tool_use", "tool_use"]);
});

await bug("tool_calls_kept", async () => {
  const { toolCalls } = await generateText(ask(await sandbox(LARGE_INTEGER), { tools: { look } }));
  assert.equal(JSON.stringify(toolCalls[0].input), ROUNDED);
});

await bug("silence_times_out", async () => {
  const url = await sandbox("[say: Hello., cut: {how: hang, at: headers}]");
  const options = ask(url, {
    timeout: { firstChunkMs: 200, chunkMs: 200 },
    abortSignal: AbortSignal.timeout(5000),
  });
  await partTypes(options);
  assert(options.abortSignal.aborted);
});

await bug("container_kept", async () => {
  const url = await sandbox(CODE_BESIDE_CALL);
  const code_execution = createAnthropic({ apiKey: "dummy" }).tools.codeExecution_20250825();
  await generateText(ask(url, { tools: { look, code_execution } })).catch(() => {});
  assert.equal((await sent(url))[1].container, undefined);
});
