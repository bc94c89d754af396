// The code that the vitest, jest and node:test examples test. Nothing here knows of the fake.

const { Anthropic } = require("@anthropic-ai/sdk");

/**
 * @param {import("@anthropic-ai/sdk").ClientOptions} connection
 * @param {() => string} runTests returns the suite's output, or throws if it fails
 */
async function fixTheTests({ baseURL, apiKey }, runTests) {
  const reply = await new Anthropic({ baseURL, apiKey }).beta.messages.toolRunner({
    model: "claude-sonnet-5",
    max_tokens: 4096,
    betas: ["advisor-tool-2026-03-01"],
    tools: [
      { type: "advisor_20260301", name: "advisor", model: "claude-opus-5" },
      { name: "run_tests", input_schema: { type: "object" }, parse: (input) => input, run: runTests },
    ],
    messages: [{ role: "user", content: "Fix the tests." }],
  });
  return reply.content.map((block) => (block.type === "text" ? block.text : "")).join("");
}

exports.fixTheTests = fixTheTests;
