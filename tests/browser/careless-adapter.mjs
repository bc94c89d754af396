// An adapter whose client loses advisor calls, and garbles the text that it reports.
// Its arguments are its version, and text for its name and its log. Version 2 keeps the calls.

import { createInterface } from "node:readline";

const [version, markup] = process.argv.slice(2);
console.log(
  JSON.stringify({ protocol: 1, client: `careless ${markup}`, version, loop: "vendor", supports: [] }),
);

for await (const line of createInterface(process.stdin)) {
  const task = JSON.parse(line);
  console.error(`Logged: ${markup}`);
  const headers = {
    "x-api-key": task.api_key,
    "content-type": "application/json",
    "anthropic-version": "2023-06-01",
    "anthropic-beta": "advisor-tool-2026-03-01",
  };
  const [messages, turns] = [[], []];
  for (const { user, advisor } of task.turns) {
    messages.push({ role: "user", content: user });
    const body = JSON.stringify({
      model: task.model,
      max_tokens: task.max_tokens,
      tools: advisor ? [advisor] : [],
      messages,
    });
    const response = await fetch(`${task.base_url}/v1/messages`, { method: "POST", headers, body });
    const { content, stop_reason, error } = await response.json();
    if (error) {
      turns.push({ outcome: "error", error: { status: response.status, ...error } });
      break;
    }
    const kept = content.filter(({ type }) => version === "2" || type !== "server_tool_use");
    messages.push({ role: "assistant", content: kept });
    const text = content.map((block) => block.text ?? "").join("");
    turns.push({ outcome: "completed", stop_reason, text: text.replaceAll("<", "&lt;") });
  }
  console.log(JSON.stringify({ id: task.id, turns }));
}
