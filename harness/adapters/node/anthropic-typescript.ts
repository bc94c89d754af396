// Anthropic's TypeScript SDK, on its tool runner and stream helper.

import Anthropic from "@anthropic-ai/sdk";
import { VERSION } from "@anthropic-ai/sdk/version";
import { ADVISOR_BETA, type Case, type Play, type Report, serve, serverTools } from "./protocol.ts";

type RunnerParams = Parameters<Anthropic["beta"]["messages"]["toolRunner"]>[0];

const helpers = await import("@anthropic-ai/sdk/helpers/beta/json-schema").catch(() => undefined);
const HAS_THREADS = "thread" in (Anthropic.Beta.Messages?.prototype ?? {});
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
  const betas = new Set(testCase.betas);

  return async (turn, report) => {
    const documented = [...(turn.documents ?? []), { type: "text", text: turn.user }];
    const content = turn.documents?.length
      ? (documented as Anthropic.Beta.BetaContentBlockParam[])
      : turn.user;
    history.push({ role: "user", content });
    if (turn.prefill != null) history.push({ role: "assistant", content: turn.prefill });
    // The SDK leaves betas to its caller, whom the docs tell to keep this one after the tool is gone.
    if (turn.advisor) betas.add(ADVISOR_BETA);

    const params = {
      model: turn.model ?? testCase.model,
      max_tokens: testCase.max_tokens,
      messages: history,
      ...testCase.parameters,
      ...(turn.tool_choice && { tool_choice: turn.tool_choice }),
      system: testCase.system ?? undefined,
      thinking: testCase.thinking ?? undefined,
    };
    if (!helpers)
      return playDocumentedLoop(
        client,
        testCase,
        params as Anthropic.MessageCreateParamsNonStreaming,
        report,
      );

    const tools = testCase.tools.map((tool) =>
      helpers.betaTool({
        name: tool.name,
        description: tool.description,
        inputSchema: tool.input_schema,
        run: (input) => {
          const text = report.run(tool, input);
          const image = tool.image as Anthropic.Beta.BetaImageBlockParam | undefined;
          return image ? [{ type: "text", text }, image] : text;
        },
      }),
    );
    const runner = client.beta.messages.toolRunner({
      ...params,
      tools: [...tools, ...serverTools(testCase, turn)],
      betas: betas.size > 0 ? [...betas] : undefined,
      context_management: testCase.context_management ?? undefined,
      fallbacks: testCase.fallbacks ?? undefined,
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

/** For releases from before the tool runner. It adds to `params.messages`. */
async function playDocumentedLoop(
  client: Anthropic,
  testCase: Case,
  params: Anthropic.MessageCreateParamsNonStreaming,
  report: Report,
): Promise<void> {
  const request = { ...params, tools: testCase.tools.map(({ result: _, ...tool }) => tool) };
  for (let sent = 0; sent < testCase.max_requests; sent++) {
    const message = testCase.stream
      ? await client.messages.stream(request).finalMessage()
      : await client.messages.create({ ...request, stream: false });
    record(message as unknown as Anthropic.Beta.BetaMessage, report);
    params.messages.push({ role: "assistant", content: message.content });
    if (message.stop_reason === "pause_turn") continue;
    if (message.stop_reason !== "tool_use") return;
    const content: Anthropic.ToolResultBlockParam[] = [];
    for (const call of message.content.filter((block) => block.type === "tool_use")) {
      const tool = testCase.tools.find(({ name }) => name === call.name);
      content.push({
        type: "tool_result",
        tool_use_id: call.id,
        content: tool && report.run(tool, call.input),
      });
    }
    params.messages.push({ role: "user", content });
  }
}

/** Whether text may follow this reply's tool results: not while a server call is pending. */
function takesUserText({ content, stop_reason }: Anthropic.Beta.BetaMessage): boolean {
  const answered = content.map((block) => "tool_use_id" in block && block.tool_use_id);
  const pending = content.some((block) => block.type === "server_tool_use" && !answered.includes(block.id));
  return stop_reason === "tool_use" && !pending;
}

function record(message: Anthropic.Beta.BetaMessage, report: Report): void {
  report.stop_reason = message.stop_reason;
  report.stop_details = message.stop_details;
  report.usage.push(message.usage);
  for (const block of message.content) {
    if (block.type === "text") {
      report.text += block.text;
      report.citations.push(...(block.citations ?? []));
    }
    if (block.type === "advisor_tool_result") report.advice.push(block.content);
  }
}

const supports = [
  ...["stream", "tools", "thinking", "retries", "advice", "usage", "server_tools"],
  ...["model_per_turn", "tool_choice", "reminder", "prefill", "timeout", "threads", "max_requests"],
  ...["context_management", "fallbacks", "documents", "citations", "stop_details"],
  ...["parameters", "tool_images"],
];
const hasRunner = helpers !== undefined;
// Types leave nothing to look for at run time, so these go by the release that brought them.
const isAtLeast = (version: string) => VERSION.localeCompare(version, "en", { numeric: true }) >= 0;
const has = {
  advisor: hasRunner,
  server_tools: hasRunner,
  reminder: hasRunner,
  parameters: hasRunner,
  tool_images: hasRunner,
  thinking: isAtLeast("0.37"),
  citations: isAtLeast("0.36"),
  context_management: isAtLeast("0.73"),
  stop_details: isAtLeast("0.82"),
  fallbacks: isAtLeast("0.103"),
  timeout: HAS_IDLE_TIMEOUT,
  threads: HAS_THREADS,
};
const loop = hasRunner ? undefined : "vendor";
await serve({ client: "anthropic-typescript", version: VERSION, supports, has, loop }, start);
