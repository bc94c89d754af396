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
