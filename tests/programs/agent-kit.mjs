// Asks an AgentKit network of one agent the first argument.
import { anthropic, createAgent, createNetwork, createTool } from "@inngest/agent-kit";
import { z } from "zod";

const agent = createAgent({
  name: "forecaster",
  system: "You know the weather.",
  model: anthropic({
    model: "claude-sonnet-5",
    baseUrl: `${process.env.ANTHROPIC_BASE_URL}/v1/`,
    defaultParameters: { max_tokens: 4096 },
  }),
  tools: [
    createTool({
      name: "weather",
      description: "Gives the weather in a city.",
      parameters: z.object({ city: z.string(), unit: z.string() }),
      handler: () => "Snow, 3 degrees below zero",
    }),
  ],
});

const network = createNetwork({
  name: "forecasts",
  agents: [agent],
  maxIter: 5,
  router: ({ lastResult }) => (!lastResult || lastResult.toolCalls.length > 0 ? agent : undefined),
});

const { state } = await network.run(process.argv[2]);
for (const message of state.results.flatMap((result) => result.output)) {
  if (message.type === "text") console.log(message.content);
}
