// The request's half of an exchange: what it adds to the history, and any fault in it.

import { blockStep, step } from "./blocks.js";
import { batched, chip, el, facts, fold, prose } from "./dom.js";
import { bodyOf, compareHistory } from "./history.js";
import { jsonTree } from "./tree.js";
import { asList, asText, counted, excerpt } from "./values.js";

const MOST_ADDED = 12;

/** The settings that say most about a request, as chips. */
export function settingChips(exchange) {
  const body = bodyOf(exchange);
  const tools = asList(body?.tools);
  const advisor = tools.find((tool) => asText(tool?.type).startsWith("advisor_"));
  const others = tools.length - (advisor ? 1 : 0);
  return [
    body?.model && chip(excerpt(asText(body.model), 40), "executor"),
    advisor && chip(`advisor ${excerpt(asText(advisor.model), 40)}`, "advisor"),
    others > 0 && chip(counted(others, "tool")),
    body?.stream === true && chip("streamed"),
    exchange.request.expanded && chip("thread"),
  ];
}

export function requestSteps(exchange, previous, advice, faults) {
  const { kept, added, lost } = compareHistory(exchange, previous);
  const draw = ({ block, role, path }) => {
    const drawn = blockStep(block, role, advice);
    const isAtFault = path && faults.some((fault) => `${fault.path}.`.startsWith(`${path}.`));
    drawn.classList.toggle("at-fault", Boolean(isAtFault));
    return drawn;
  };
  const folded = (kind, label, summary, entries) =>
    entries.length > 0 &&
    step(
      kind,
      label,
      fold(".data", summary, () => batched(entries, draw)),
    );
  const system = bodyOf(exchange)?.system;
  const isNewSystem = system && asText(system) !== asText(previous && bodyOf(previous)?.system);
  const earlier = added.slice(0, -MOST_ADDED);
  const isRetry = kept.length > 0 && added.length === 0 && kept.at(-1).role !== "assistant";
  return [
    isNewSystem && systemStep(system),
    folded(
      "aside",
      "history",
      `${counted(kept.length, "block")} from before${isRetry ? ", sent again" : ""}`,
      kept,
    ),
    folded("lost", "left out", `${counted(lost.length, "block")} from before, not sent back`, lost),
    folded("aside", "history", `${counted(earlier.length, "earlier block")}`, earlier),
    added.slice(-MOST_ADDED).map(draw),
  ];
}

function systemStep(system) {
  const text = Array.isArray(system) ? system.map((block) => asText(block?.text)).join("\n") : asText(system);
  const whole = () => el("p.words", text);
  return step("aside", "system", text.length > 120 ? fold(".data", excerpt(text, 100), whole) : whole());
}

/** An exchange's refusal in the form of a fault: `{ title, tone, message, path, details }`. */
export function refusalFault({ rule, refusal, response }) {
  return {
    title: ["Refused by the rule ", el("code", rule)],
    tone: "bad",
    message: prose(excerpt(asText(response.body?.error?.message), 2000)),
    path: refusal?.path,
    details: { Refuses: refusal && prose(refusal.explanation), Fix: refusal && prose(refusal.fix) },
  };
}

/** A fault, above the JSON that it was found in with its place marked. */
export function faultPanel({ title, tone, message, path, details }, value, pathInValue = path) {
  return el(
    `div.fault.${tone}`,
    el("h4", title),
    message && el("p.words", message),
    facts({ ...details, At: path && el("code", path) }),
    pathInValue && value !== undefined && jsonTree(value, { path: pathInValue }),
  );
}
