// Asks a VoltAgent agent each argument in turn. It is offered the advisor, so that consultations are varied too.
import { createAnthropic } from "@ai-sdk/anthropic";
import { Agent, createTool } from "@voltagent/core";
import { z } from "zod";

const anthropic = createAnthropic({ baseURL: `${process.env.ANTHROPIC_BASE_URL}/v1` });
const agent = new Agent({
  name: "forecaster",
  instructions: "You know the weather.",
  model: anthropic("claude-sonnet-5"),
  tools: [
    createTool({
      name: "weather",
      description: "Gives the weather in a city.",
      parameters: z.object({ city: z.string(), unit: z.string() }),
      execute: () => "Snow, 3 degrees below zero",
    }),
    { ...anthropic.tools.advisor_20260301({ model: "claude-opus-5" }), name: "advisor" },
  ],
});

for (const question of process.argv.slice(2)) {
  const result = await agent.streamText(question, { userId: "user", conversationId: "weather" });
  for await (const text of result.textStream) process.stdout.write(text);
  console.log();
}
// The agent leaves a timer running.
process.exit();
