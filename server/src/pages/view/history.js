// What an exchange's history holds, and how it differs from the exchange before.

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

export function isAnswered({ response }) {
  return response.status < 400 && !response.cut;
}

/** Every block of the request's messages, as `{ role, block, path, key }`. */
export function sentBlocks(exchange) {
  return asList(bodyOf(exchange)?.messages).flatMap((message, at) => {
    const [role, content] = [asText(message?.role), message?.content];
    const path = `messages.${at}.content`;
    if (!Array.isArray(content)) return [entry(role, { type: "text", text: content ?? "" }, path)];
    return content.map((block, index) => entry(role, block, `${path}.${index}`));
  });
}

export function servedBlocks({ response }) {
  return asList(response.body?.content).map((block) => entry("assistant", block, ""));
}

/** The key is the same for a block and its echo, whatever nulls and cache marks a client adds. */
function entry(role, block, path) {
  const id = block?.id ?? block?.tool_use_id ?? block?.signature;
  const identity = id ?? block?.text ?? block?.data ?? block?.source ?? block?.content;
  return { role, block, path, hasId: Boolean(id), key: `${role} ${asText(block?.type)} ${asText(identity)}` };
}

/** Divides a request's blocks into those that the exchange before held and those that it adds. */
export function compareHistory(exchange, previous) {
  const before = previous ? sentBlocks(previous) : [];
  const reply = previous ? servedBlocks(previous) : [];
  const unmatched = Map.groupBy([...before, ...reply].reverse(), (one) => one.key);
  const [kept, added] = [[], []];
  for (const one of sentBlocks(exchange)) (unmatched.get(one.key)?.pop() ? kept : added).push(one);
  // Nobody is expected to send back a reply that broke off, or empty text.
  const owed = previous && isAnswered(previous) ? [...before, ...reply] : before;
  const left = new Set([...unmatched.values()].flat());
  const isLost = (one) => left.has(one) && !(one.block?.type === "text" && !asText(one.block.text).trim());
  return { kept, added, lost: owed.filter(isLost) };
}
