// Run with: mockvisor exec -- npx vitest run

import Anthropic from "@anthropic-ai/sdk";
import { test } from "vitest";

const fake = process.env.ANTHROPIC_BASE_URL;

/** The code under test. */
async function ask(client, question) {
  const reply = await client.beta.messages.toolRunner({
    model: "claude-sonnet-5",
    max_tokens: 1024,
    betas: ["advisor-tool-2026-03-01"],
    tools: [{ type: "advisor_20260301", name: "advisor", model: "claude-opus-5" }],
    messages: [{ role: "user", content: question }],
  });
  return reply.content.at(-1).text;
}

/** A client on a sandbox of its own, which plays these steps. */
async function playing(steps, { onTestFinished }) {
  const body = JSON.stringify({ otherwise: steps });
  const sandbox = await (await fetch(`${fake}/_mock/sandboxes`, { method: "POST", body })).json();
  onTestFinished(() => fetch(`${fake}/_mock/sandboxes/${sandbox.id}`, { method: "DELETE" }));
  return new Anthropic({ baseURL: sandbox.base_url, apiKey: sandbox.api_key });
}

test.concurrent.for([
  { advisor: { advice: "Keep it simple." } },
  { advisor: { advice: "Keep it simple.", pause: true } },
  { advisor: { error: "overloaded" } },
  { fail: { status: 529, retry_after_ms: 10 } },
])("the agent gets its answer after %j", { timeout: 60_000 }, async (step, context) => {
  const client = await playing([step, { say: "Done." }], context);
  context.expect(await ask(client, "Build a pool.")).toBe("Done.");
});
