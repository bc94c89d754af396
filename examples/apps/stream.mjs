// Prints an answer as it streams. Nothing here knows of the fake. Run with: mockvisor exec -- node stream.mjs

import Anthropic from "@anthropic-ai/sdk";

await new Anthropic().beta.messages
  .stream({
    model: "claude-sonnet-5",
    max_tokens: 1024,
    betas: ["advisor-tool-2026-03-01"],
    tools: [{ type: "advisor_20260301", name: "advisor", model: "claude-opus-5" }],
    messages: [{ role: "user", content: "Build a worker pool." }],
  })
  .on("text", (text) => process.stdout.write(text))
  .done();
process.stdout.write("\n");
