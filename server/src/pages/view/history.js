// What an exchange's history holds.

import { asList, asText } from "./values.js";

/** The path without its sandbox, `/v1` and query, as in `/messages`. */
export function routeOf({ request }) {
  return request.path.replace(/\?.*/s, "").replace(/^(\/s\/[^/]*)?(\/v1(?=\/)|\/(?=\/))*/, "");
}

export function isMessages(exchange) {
  return exchange.request.method === "POST" && routeOf(exchange) === "/messages";
}

export function bodyOf({ request }) {
  return request.expanded ?? request.body;
}

/** Whether the client got a whole reply. Only the inspector knows of a `hangup`. */
export function isAnswered({ response, hangup }) {
  return response.status < 400 && !response.cut && !hangup;
}

/** Whether it continues a thread that the fake refused to fill in, so that it has only the new messages. */
export function isThreadFragment({ request }) {
  return !request.expanded && request.body?.thread?.type === "continue";
}

/** Whether it asks for a summary, which may be of a part of the history. */
export function isSummaryRequest(exchange) {
  return Boolean(bodyOf(exchange)?.compaction);
}

/** The exchange that the one at this index is compared with: the latest before it with a whole history. */
export function previousIn(exchanges, index) {
  for (let at = index - 1; at >= 0; at--) {
    if (!isThreadFragment(exchanges[at]) && !isSummaryRequest(exchanges[at])) return exchanges[at];
  }
  return undefined;
}

/** Every block of the request's messages, as `{ role, block, path, place, key }`. A place is `message,block`. */
export function sentBlocks(exchange) {
  return asList(bodyOf(exchange)?.messages).flatMap((message, at) => {
    const [role, content] = [asText(message?.role), message?.content];
    const path = `messages.${at}.content`;
    if (!Array.isArray(content))
      return [historyBlock(role, { type: "text", text: content ?? "" }, path, `${at},0`)];
    return content.map((block, index) => historyBlock(role, block, `${path}.${index}`, `${at},${index}`));
  });
}

export function servedBlocks({ response }) {
  return asList(response.body?.content).map((block) => historyBlock("assistant", block, "", ""));
}

/** The key is the same for a block and its echo, whatever nulls and cache marks a client adds. */
function historyBlock(role, block, path, place) {
  // A client may send a summary back in either role.
  if (block?.type === "compaction") {
    return { role, block, path, place, isSummary: true, key: `compaction ${asText(block.content)}` };
  }
  const id = block?.id ?? block?.tool_use_id ?? block?.signature;
  const identity = id ?? block?.text ?? block?.data ?? block?.source ?? block?.content;
  const key = `${role} ${asText(block?.type)} ${asText(identity)}`;
  return { role, block, path, place, hasId: Boolean(id), key };
}

/** A line by which the reply's text is known when a client quotes it as a summary. Empty if it has none. */
export function quotableLine(exchange) {
  const SHORTEST_QUOTE = 12;
  const texts = servedBlocks(exchange).map(({ block }) => (block?.type === "text" ? asText(block.text) : ""));
  // Clients ask for a summary in tags, and keep only what is inside those.
  const text = texts.join("\n");
  const lines = text.split("<summary>").at(-1).split("</summary>")[0].split("\n");
  const longest = lines.reduce((best, line) => (line.trim().length > best.length ? line.trim() : best), "");
  return longest.length >= SHORTEST_QUOTE ? longest : "";
}

/** Whether the history opens with this line of an earlier reply, as it does after a client's own compaction. */
export function opensWithQuote(sent, line) {
  const firstReply = sent.findIndex(({ role }) => role === "assistant");
  const opening = firstReply < 0 ? sent : sent.slice(0, Math.max(1, firstReply));
  return line !== "" && opening.some(({ block }) => asText(block?.text ?? "").includes(line));
}
