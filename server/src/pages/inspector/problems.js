// What went wrong in a conversation, and which of its exchanges hold a text.

import { asList, isBranch } from "../view/values.js";

/** The conversation's problems, each as `{ name, tone, requests }`. */
export function problemsOf({ exchanges }) {
  const all = exchanges.flatMap((exchange) =>
    problemsIn(exchange).map((problem) => ({ ...problem, exchange })),
  );
  return [...Map.groupBy(all, ({ name }) => name)].map(([name, found]) => ({
    name,
    tone: found[0].tone,
    requests: [...new Set(found.map(({ exchange }) => exchange.number))],
  }));
}

function problemsIn(exchange) {
  const name = responseProblem(exchange);
  const found = exchange.findings.map(({ check, level }) => ({
    name: check,
    tone: level === "must" ? "bad" : "warn",
  }));
  return name ? [{ name, tone: exchange.response.status >= 400 ? "bad" : "warn" }, ...found] : found;
}

function responseProblem({ rule, response, hangup }) {
  if (rule) return rule;
  if (hangup) return "client left";
  if (response.cut) return "cut";
  const fellBack = asList(response.body?.content).some((block) => block?.type === "fallback");
  if (response.body?.stop_reason === "refusal" || fellBack) return "model refused";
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
    return searched.get(exchange).isFound || problemsIn(exchange).some(({ name }) => name.includes(query));
  });
}

function holdsText(value, query) {
  if (isBranch(value)) return Object.values(value).some((child) => holdsText(child, query));
  if (typeof value === "string") return value.toLowerCase().includes(query);
  return value !== null && value !== undefined && JSON.stringify(value).includes(query);
}
