// The official TypeScript SDK, unmodified, goes through Managed Agents and prints what it is given.
// flow.py does the same with the Python SDK, and both must print expected.txt.

import assert from "node:assert/strict";
import Anthropic from "@anthropic-ai/sdk";

const { beta } = new Anthropic({ baseURL: process.argv[2], apiKey: "test", timeout: 60_000 });

const TOOLS = [
  { type: "custom", name: "run_bash", description: "Run a command", input_schema: { type: "object" } },
  { type: "agent_toolset_20260401", configs: [{ name: "web_fetch", enabled: false }] },
];

function show(label, value) {
  const sorted = (_, item) =>
    item?.constructor === Object
      ? Object.fromEntries(Object.entries(item).sort(([left], [right]) => (left < right ? -1 : 1)))
      : item;
  console.log(label, JSON.stringify(value, sorted));
}

async function refused(call) {
  await assert.rejects(call, (error) => {
    console.log(error.constructor.name, error.error.error.message);
    return error instanceof Anthropic.APIError;
  });
}

function createAgent(multiagent) {
  return beta.agents.create({ name: "Builder", model: "claude-sonnet-5", tools: TOOLS, multiagent });
}

function withAdvisor(model, options) {
  return { type: "multiagent_20261001", advisor: { type: "enabled", model, ...options } };
}

function message(text) {
  return { type: "user.message", content: [{ type: "text", text }] };
}

/** Opens one stream, and then plays each turn to its end. */
async function converse(sessionId, texts) {
  const send = async (event) => show("sent", await beta.sessions.events.send(sessionId, { events: [event] }));
  const streamed = [];
  const stream = await beta.sessions.events.stream(sessionId);
  // Leaving a `for await` would close the stream, which is to last for every turn.
  const events = stream[Symbol.asyncIterator]();
  for (const text of texts) {
    console.log(`\n# ${text}`);
    await send(message(text));
    for (;;) {
      const { value: event } = await events.next();
      show(event.type, event);
      streamed.push(event);
      if (event.type === "session.thread_created" && text.includes("slow")) {
        await send({ type: "user.interrupt" });
      } else if (event.type === "agent.custom_tool_use") {
        const content = [{ type: "text", text: "ok" }];
        await send({ type: "user.custom_tool_result", custom_tool_use_id: event.id, content });
      } else if (event.type === "session.status_idle" && event.stop_reason.type !== "requires_action") {
        break;
      }
    }
  }
  await events.return();
  const listed = [];
  for await (const event of beta.sessions.events.list(sessionId, { limit: 7 })) listed.push(event);
  assert.deepEqual(listed, streamed);
  console.log(`\n# The list has the same ${listed.length} events`);
}

console.log("# Refusals");
await refused(createAgent(withAdvisor("claude-haiku-4-5")));
await refused(createAgent(withAdvisor("claude-opus-4-8", { max_uses: 3 })));
await refused(beta.vaults.create({ display_name: "Keys" }));

console.log("\n# Plain advice");
let agent = await createAgent(withAdvisor("claude-opus-4-8"));
show("agent", await beta.agents.retrieve(agent.id));
const config = { type: "cloud", networking: { type: "limited" } };
const environment = await beta.environments.create({ name: "Test", config });
show("environment", await beta.environments.retrieve(environment.id));
let session = await beta.sessions.create({ agent: agent.id, environment_id: environment.id, title: "Pool" });
show("session", session);
await converse(session.id, [
  "Build a pool.",
  "Be late.",
  "Be overloaded.",
  "Be slow.",
  "Unscripted.",
  "Thanks.",
]);
show("session", await beta.sessions.retrieve(session.id));
for await (const thread of beta.sessions.threads.list(session.id, { limit: 2 })) {
  show("thread", await beta.sessions.threads.retrieve(thread.id, { session_id: session.id }));
  if (thread.agent.type === "advisor") {
    for await (const event of beta.sessions.threads.events.list(thread.id, { session_id: session.id })) {
      show(`  ${event.type}`, event);
    }
  }
}

console.log("\n# Redacted advice, in the older form");
agent = await createAgent({ type: "coordinator", agents: [{ type: "advisor", model: "claude-opus-5" }] });
show("agent", agent);
session = await beta.sessions.create({
  agent: { type: "agent", id: agent.id, version: agent.version },
  environment_id: environment.id,
  initial_events: [message("Be late.")],
});
show("session", session);
const types = ["agent.thread_message_received", "agent.message"];
for await (const event of beta.sessions.events.list(session.id, { types })) show(event.type, event);

async function showAll(label, list, key) {
  const values = [];
  for await (const item of list) values.push(item[key]);
  console.log([label, ...values].join(" "));
}

console.log("\n# Updates, lists and archives");
const update = { version: 1, system: "Be brief.", metadata: { team: "a" } };
show("agent", await beta.agents.update(agent.id, update));
await refused(beta.agents.update(agent.id, { version: 1, name: "Stale" }));
await showAll("versions", beta.agents.versions.list(agent.id, { limit: 1 }), "version");
show("environment", await beta.environments.update(environment.id, { description: "Shared" }));
show("session", await beta.sessions.update(session.id, { title: "Queue", agent: { tools: [] } }));
for await (const event of beta.sessions.events.list(session.id, { types: ["session.updated"] })) {
  show(event.type, event);
}
await showAll("sessions", beta.sessions.list({ limit: 1 }), "title");
show("session", await beta.sessions.archive(session.id));
await refused(beta.sessions.events.send(session.id, { events: [{ type: "user.interrupt" }] }));
show("deleted", await beta.sessions.delete(session.id));
show("agent", await beta.agents.archive(agent.id));
await showAll("agents", beta.agents.list(), "id");
show("environment", await beta.environments.archive(environment.id));
await showAll("environments", beta.environments.list({ include_archived: true }), "id");
show("deleted", await beta.environments.delete(environment.id));
