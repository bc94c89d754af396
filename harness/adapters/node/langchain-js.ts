// LangChain for JavaScript, on its agent. It refuses the advisor tool, so it lacks the advisor.

import { createRequire } from "node:module";
import { ChatAnthropic, type ChatAnthropicInput } from "@langchain/anthropic";
import { AIMessage, type BaseMessage, HumanMessage, trimMessages } from "@langchain/core/messages";
import { anthropicPromptCachingMiddleware, createAgent, tool } from "langchain";
import { type Case, type Play, type Report, serve } from "./protocol.ts";

function start(testCase: Case): Play {
  let history: BaseMessage[] = [];

  return async (turn, report) => {
    if (turn.compact) {
      history = await trimMessages(history, {
        strategy: "last",
        maxTokens: turn.compact.keep_last,
        tokenCounter: (messages) => messages.length,
        startOn: "human",
      });
    }
    history.push(new HumanMessage(turn.user));
    if (turn.prefill != null) history.push(new AIMessage(turn.prefill));
    const sent = history.length;

    const model = new ChatAnthropic({
      model: turn.model ?? testCase.model,
      anthropicApiUrl: testCase.base_url,
      apiKey: testCase.api_key,
      maxTokens: testCase.max_tokens,
      thinking: (testCase.thinking ?? undefined) as ChatAnthropicInput["thinking"],
      streaming: testCase.stream,
      maxRetries: testCase.max_retries,
      clientOptions: { timeout: testCase.timeout_ms, streamIdleTimeout: testCase.timeout_ms },
    });
    const tools = testCase.tools.map((given) =>
      tool((input) => report.run(given, input), {
        name: given.name,
        description: given.description,
        schema: given.input_schema,
      }),
    );
    const agent = createAgent({
      model,
      tools: [...tools, ...(testCase.server_tools ?? [])],
      systemPrompt: testCase.system ?? undefined,
      middleware: testCase.cache ? [anthropicPromptCachingMiddleware()] : [],
    });

    // A request and its tool calls are a step each.
    const config = { streamMode: "values", recursionLimit: 2 * testCase.max_requests } as const;
    for await (const state of await agent.stream({ messages: history }, config))
      history = [...state.messages];
    for (const message of history.slice(sent)) {
      if (AIMessage.isInstance(message)) record(message, report);
    }
  };
}

function record(message: AIMessage, report: Report): void {
  const stopReason = message.response_metadata.stop_reason ?? message.additional_kwargs.stop_reason;
  report.stop_reason = typeof stopReason === "string" ? stopReason : null;
  report.text += message.text;
}

const { version } = createRequire(import.meta.url)("@langchain/anthropic/package.json");
const supports = [
  ...["stream", "tools", "thinking", "retries", "timeout", "server_tools"],
  ...["model_per_turn", "prefill", "continue_after_error", "compaction", "cache_marks", "max_requests"],
];
await serve({ client: "langchain-js", version, supports, lacks: ["advisor"] }, start);
