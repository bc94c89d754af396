// Anthropic's TypeScript SDK, on its tool runner and stream helper.

import Anthropic from "@anthropic-ai/sdk";
import { betaTool } from "@anthropic-ai/sdk/helpers/beta/json-schema";
import { VERSION } from "@anthropic-ai/sdk/version";
import { ADVISOR_BETA, type Case, type Play, type Report, serve, serverTools } from "./protocol.ts";

type RunnerParams = Parameters<Anthropic["beta"]["messages"]["toolRunner"]>[0];

const HAS_THREADS = "thread" in Anthropic.Beta.Messages.prototype;
const HAS_IDLE_TIMEOUT = "streamIdleTimeout" in new Anthropic({ apiKey: "unused" });

function start(testCase: Case): Play {
  const client = new Anthropic({
    baseURL: testCase.base_url,
    apiKey: testCase.api_key,
    maxRetries: testCase.max_retries,
    timeout: testCase.timeout_ms,
    streamIdleTimeout: testCase.timeout_ms,
  });
  let history: Anthropic.Beta.BetaMessageParam[] = [];
  let betas: string[] | undefined;

  return async (turn, report) => {
    history.push({ role: "user", content: turn.user });
    if (turn.prefill != null) history.push({ role: "assistant", content: turn.prefill });
    // Never unset: advisor blocks in the history need the beta after the tool is gone.
    if (turn.advisor) betas = [ADVISOR_BETA];

    const tools = testCase.tools.map((tool) =>
      betaTool({
        name: tool.name,
        description: tool.description,
        inputSchema: tool.input_schema,
        run: (input) => report.run(tool, input),
      }),
    );
    const runner = client.beta.messages.toolRunner({
      model: turn.model ?? testCase.model,
      max_tokens: testCase.max_tokens,
      messages: history,
      tools: [...tools, ...serverTools(testCase, turn)],
      tool_choice: turn.tool_choice ?? undefined,
      system: testCase.system ?? undefined,
      thinking: testCase.thinking ?? undefined,
      betas,
      stream: testCase.stream,
      max_iterations: testCase.max_requests,
      ...(HAS_THREADS && testCase.threads === false && { thread: false }),
    } as RunnerParams);

    let reminder = turn.reminder;
    try {
      for await (const item of runner) {
        const message = "finalMessage" in item ? await item.finalMessage() : item;
        record(message, report);
        if (reminder && takesUserText(message)) {
          // The runner caches these results, and sends that same object.
          const results = await runner.generateToolResponse();
          if (Array.isArray(results?.content)) results.content.push({ type: "text", text: reminder });
          reminder = null;
        }
      }
    } finally {
      history = [...runner.params.messages];
    }
  };
}

/** Whether text may follow this reply's tool results: not while a server call is pending. */
function takesUserText({ content, stop_reason }: Anthropic.Beta.BetaMessage): boolean {
  const answered = content.map((block) => "tool_use_id" in block && block.tool_use_id);
  const pending = content.some((block) => block.type === "server_tool_use" && !answered.includes(block.id));
  return stop_reason === "tool_use" && !pending;
}

function record(message: Anthropic.Beta.BetaMessage, report: Report): void {
  report.stop_reason = message.stop_reason;
  report.usage.push(message.usage);
  for (const block of message.content) {
    if (block.type === "text") report.text += block.text;
    if (block.type === "advisor_tool_result") report.advice.push(block.content);
  }
}

const supports = [
  ...["stream", "tools", "thinking", "retries", "advice", "usage", "server_tools"],
  ...["model_per_turn", "tool_choice", "reminder", "prefill"],
  ...(HAS_IDLE_TIMEOUT ? ["timeout"] : []),
  ...(HAS_THREADS ? ["threads"] : []),
];
await serve({ client: "anthropic-typescript", version: VERSION, supports }, start);
