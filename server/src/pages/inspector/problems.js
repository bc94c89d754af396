// What went wrong in a conversation, and which of its exchanges hold a text.

import { isBranch } from "../view/values.js";

/** The conversation's problems, each as `{ name, tone, requests }`. */
export function problemsOf({ exchanges }) {
  const byName = Map.groupBy(exchanges.filter(problemName), problemName);
  return [...byName].map(([name, found]) => ({
    name,
    tone: found[0].response.status >= 400 ? "bad" : "warn",
    requests: found.map(({ number }) => number),
  }));
}

function problemName({ rule, response, hangup }) {
  if (rule) return rule;
  if (hangup) return "client left";
  if (response.cut) return "cut";
  return response.status >= 400 ? String(response.status) : "";
}

/** The latest query that each exchange was searched for, and the answer. */
const searched = new WeakMap();

/** The first exchange that holds the query, which is in lower case, in any of its texts. */
export function firstMatch({ exchanges }, query) {
  return exchanges.find((exchange) => {
    const { request, response, notes } = exchange;
    if (searched.get(exchange)?.query !== query || searched.get(exchange).response !== response) {
      // The stream of a message has the text of its body, in pieces.
      const events = response.body?.type === "message" ? "" : response.stream;
      const parts = [request.path, request.body, response.body, response.advice, events, notes];
      searched.set(exchange, { query, response, isFound: holdsText(parts, query) });
    }
    return searched.get(exchange).isFound || problemName(exchange).includes(query);
  });
}

function holdsText(value, query) {
  if (isBranch(value)) return Object.values(value).some((child) => holdsText(child, query));
  if (typeof value === "string") return value.toLowerCase().includes(query);
  return value !== null && value !== undefined && JSON.stringify(value).includes(query);
}
