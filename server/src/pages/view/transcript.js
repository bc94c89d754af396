// The transcript view: a card for each exchange of one conversation.

import { step } from "./blocks.js";
import { batched, chip, clamped, el, fold, prose } from "./dom.js";
import { bodyOf, isMessages, routeOf } from "./history.js";
import { faultPanel, refusalFault, requestSteps, settingChips } from "./request.js";
import { appendEvents, errorStep, eventStep, responseSteps } from "./response.js";
import { tokenTable } from "./tokens.js";
import { jsonTree } from "./tree.js";
import { asList, asText, parsed } from "./values.js";

/** What the advisor said in these exchanges, by call, so that a blob in a later request can be shown opened. */
export function adviceIn(exchanges) {
  return new Map(exchanges.flatMap(({ response }) => Object.entries(response.advice ?? {})));
}

/** `previous` is the conversation's exchange before. `findings` are faults to mark besides a refusal. */
export function exchangeCard(exchange, { previous, advice, findings = [] }) {
  const { response, rule, notes } = exchange;
  const refusal = rule && refusalFault(exchange);
  const faults = [...findings, refusal].filter(Boolean);
  // A finding about a refusal marks its cause, and one tree is enough.
  const isMarked = (fault) => fault !== refusal || findings.every(({ path }) => !path);
  const panels = faults.map((fault) => faultPanel(fault, isMarked(fault) ? bodyOf(exchange) : undefined));
  const isMessage = response.body?.type === "message" && Array.isArray(response.body.content);
  const sent = isMessages(exchange)
    ? requestSteps(exchange, previous, advice, faults)
    : otherRequest(exchange);
  const served = isMessage ? responseSteps(exchange, advice) : otherResponse(exchange);
  const noted = asList(notes).map((note) => step("note", "note", el("p.words", prose(note))));
  return el(
    `article.exchange.${faults[0]?.tone ?? ""}`,
    { "data-number": exchange.number, "aria-label": `Request ${exchange.number}` },
    cardHeader(exchange),
    el("div.timeline.sent", sent),
    panels,
    el("div.timeline.served", served, noted),
    isMessage && response.body.usage && tokenTable(response.body),
    rawParts(exchange),
  );
}

function cardHeader(exchange) {
  const { number, request, response } = exchange;
  const outcome = response.cut ? `cut: ${response.cut.how}` : asText(response.body?.stop_reason ?? "");
  return el(
    "header",
    el("h3", el("span.number", `#${number}`), `${request.method} ${routeOf(exchange)}`),
    el("span.settings", isMessages(exchange) && settingChips(exchange)),
    outcome && chip(outcome, response.cut ? "warn" : ""),
    chip(String(response.status), response.status < 400 ? "good" : "bad"),
  );
}

function otherRequest({ request: { body } }) {
  if (Array.isArray(body?.events)) return batched(body.events, eventStep);
  return body !== null && step("user", "request", jsonTree(body));
}

function otherResponse(exchange) {
  const { status, body, stream, headers } = exchange.response;
  if (status >= 400) return !exchange.rule && errorStep(exchange);
  if (stream !== undefined) return appendEvents(el("div.events"), exchange);
  // A batch's results are JSON lines.
  const isLines = typeof body === "string" && !headers["content-type"]?.endsWith("/json");
  return (
    body !== null &&
    step("executor", "response", jsonTree(isLines ? body.trim().split("\n").map(parsed) : body))
  );
}

function rawParts(exchange) {
  // Read on opening, since a session's stream may have grown by then.
  const stream = () => el("pre", clamped(exchange.response.stream, 20_000));
  const { status, headers, body } = exchange.response;
  return el(
    "footer",
    fold(".data", "Request JSON", () => jsonTree(exchange.request, { opens: 1 })),
    fold(".data", "Response JSON", () => jsonTree({ status, body, headers }, { opens: 1 })),
    exchange.response.stream !== undefined && fold(".data", "Event stream", stream),
  );
}
