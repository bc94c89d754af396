// The transcript view: a card for each exchange of one conversation.

import { step } from "./blocks.js";
import { batched, chip, clamped, el, fold, prose } from "./dom.js";
import { playedStep } from "./explanation.js";
import { bodyOf, isMessages, routeOf } from "./history.js";
import { faultPanel, refusalFault, requestSteps } from "./request.js";
import { appendEvents, errorStep, eventStep, refusalStep, responseSteps } from "./response.js";
import { settingChips } from "./settings.js";
import { tokenTable } from "./tokens.js";
import { jsonTree } from "./tree.js";
import { asList, asText, parsed } from "./values.js";

/**
 * `previous` is the conversation's exchange before, and `served` the sandbox's `Served`. `findings` are
 * faults to mark besides a refusal. With `onNumber`, the request's number can be clicked. `scriptName` is
 * what to call a script that came from no file.
 */
export function exchangeCard(exchange, { previous, served, findings = [], onNumber, scriptName }) {
  const { response, rule, notes } = exchange;
  const refusal = rule && refusalFault(exchange);
  const faults = [...findings, refusal].filter(Boolean);
  // A finding about a refusal marks its cause, and one tree is enough.
  const isMarked = (fault) => fault !== refusal || findings.every(({ path }) => !path);
  const panels = faults.map((fault) => faultPanel(fault, isMarked(fault) ? bodyOf(exchange) : undefined));
  const isMessage = response.body?.type === "message" && Array.isArray(response.body.content);
  const sent = isMessages(exchange)
    ? requestSteps(exchange, previous, served, faults)
    : otherRequest(exchange);
  const answer = isMessage
    ? [responseSteps(exchange, served), refusalStep(response.body)]
    : otherResponse(exchange);
  const noted = asList(notes).map((note) => step("note", "note", el("p.words", prose(note))));
  return el(
    `article.exchange.${faults[0]?.tone ?? ""}`,
    { "data-number": exchange.number, "aria-label": `Request ${exchange.number}` },
    cardHeader(exchange, onNumber),
    el("div.timeline.sent", sent),
    panels,
    el("div.timeline.served", answer, noted, playedStep(exchange, scriptName)),
    isMessage && response.body.usage && tokenTable(response.body),
    rawParts(exchange),
  );
}

function cardHeader(exchange, onNumber) {
  const { number, request, response, hangup } = exchange;
  const broken = hangup ? "client left" : response.cut && `cut: ${response.cut.how}`;
  const outcome = broken || asText(response.body?.stop_reason ?? "");
  const numbered = onNumber
    ? el("button.number.link", { click: onNumber, title: "Put this request in the address" }, `#${number}`)
    : el("span.number", `#${number}`);
  return el(
    "header",
    el("h3", numbered, `${request.method} ${routeOf(exchange)}`),
    el("span.settings", isMessages(exchange) && settingChips(exchange)),
    outcome && chip(outcome, broken ? "warn" : ""),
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
