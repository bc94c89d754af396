// The AI SDK with its Anthropic provider, on `generateText` and `streamText`.

import { type AnthropicProvider, createAnthropic, VERSION } from "@ai-sdk/anthropic";
import type { JSONValue, ModelMessage, StepResult, ToolChoice, ToolSet } from "ai";
import * as ai from "ai";
import { type Case, type Param, type Play, type Report, serve, serverTools } from "./protocol.ts";

/** Before version 7 of `ai`, a step's messages also held those of the steps before it. */
const STEPS_ADD_UP = !("isStepCount" in ai);

function start(testCase: Case): Play {
  const anthropic = createAnthropic({ baseURL: `${testCase.base_url}/v1`, apiKey: testCase.api_key });
  let history: ModelMessage[] = [];

  return async (turn, report) => {
    if (turn.compact) {
      const toolCalls = `before-last-${turn.compact.keep_last}-messages` as const;
      history = ai.pruneMessages({ messages: history, toolCalls });
    }
    history.push({ role: "user", content: turn.user });
    if (turn.prefill != null) history.push({ role: "assistant", content: turn.prefill });
    const messages = [...history];

    const tools: ToolSet = {};
    for (const tool of testCase.tools) {
      tools[tool.name] = ai.dynamicTool({
        description: tool.description,
        inputSchema: ai.jsonSchema(tool.input_schema),
        execute: (input) => report.run(tool, input),
      });
    }
    for (const tool of serverTools(testCase, turn)) tools[String(tool.name)] = providerTool(anthropic, tool);

    const options = {
      model: anthropic(turn.model ?? testCase.model),
      maxOutputTokens: testCase.max_tokens,
      system: testCase.system ?? undefined,
      messages,
      tools,
      providerOptions: testCase.thinking
        ? { anthropic: { thinking: renameKeys(testCase.thinking, camelCase) } }
        : undefined,
      maxRetries: testCase.max_retries,
      stopWhen: ai.stepCountIs(testCase.max_requests),
      prepareStep: ({ stepNumber }: { stepNumber: number }) =>
        turn.tool_choice && stepNumber === 0 ? { toolChoice: toolChoice(turn.tool_choice) } : undefined,
      onStepFinish: (step: StepResult<ToolSet>) => {
        history = [...(STEPS_ADD_UP ? messages : history), ...step.response.messages];
        record(step, report);
      },
    };
    if (!testCase.stream) {
      // Unstreamed, the finest timeout is a step's, which spans all its attempts.
      const stepMs = testCase.timeout_ms * (testCase.max_retries + 1);
      await ai.generateText({ ...options, timeout: { stepMs } });
      return;
    }
    // A stream gives its failures as parts, and doesn't throw them.
    const failures = [];
    const timeout = { firstChunkMs: testCase.timeout_ms, chunkMs: testCase.timeout_ms };
    const result = ai.streamText({ ...options, timeout });
    for await (const part of result.fullStream) {
      if (part.type === "error") failures.push(part.error);
      if (part.type === "abort") failures.push(new Error(part.reason ?? "aborted"));
    }
    if (failures.length > 0) throw failures[0];
  };
}

/** Each server tool has a factory named after its type, such as `webSearch_20250305`. */
function providerTool(anthropic: AnthropicProvider, { type, name: _, ...args }: Param): ToolSet[string] {
  const factory = Reflect.get(anthropic.tools, camelCase(type));
  if (!factory) throw new Error(`The provider has no tool for ${type}`);
  return factory(renameKeys(args, camelCase));
}

function toolChoice({ type, name }: Param): ToolChoice<ToolSet> {
  if (type === "tool") return { type, toolName: String(name) };
  return type === "any" ? "required" : (type as "auto" | "none");
}

function record(step: StepResult<ToolSet>, report: Report): void {
  report.stop_reason = step.rawFinishReason ?? null;
  report.text += step.text;
  if (step.usage.raw) report.usage.push(step.usage.raw);
  for (const part of step.content) {
    if ((part.type === "tool-result" || part.type === "tool-error") && part.toolName === "advisor") {
      report.advice.push(
        renameKeys(Object(part.type === "tool-result" ? part.output : part.error), snakeCase),
      );
    }
  }
}

const camelCase = (name: string) => name.replace(/_([a-z])/g, (_, letter) => letter.toUpperCase());
const snakeCase = (name: string) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

function renameKeys(object: object, rename: (key: string) => string): Record<string, JSONValue> {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [rename(key), value]));
}

const supports = [
  ...["stream", "tools", "thinking", "retries", "timeout", "advice", "usage", "server_tools"],
  ...["model_per_turn", "tool_choice", "prefill", "compaction", "max_requests"],
];
const { tools } = createAnthropic({ apiKey: "unused" });
const major = Number.parseInt(VERSION, 10);
const has: Record<string, boolean> = { advisor: "advisor_20260301" in tools };
for (const feature of ["thinking", "timeout", "usage", "server_tools", "compaction"])
  has[feature] = major >= 3;
await serve({ client: "ai-sdk", version: VERSION, supports, has, lacks_options: ["allowed_callers"] }, start);
