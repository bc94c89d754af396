// The request's half of an exchange: what it adds to the history, and any fault in it.

import { blockStep, step } from "./blocks.js";
import { compareHistory } from "./changes.js";
import { batched, chip, el, facts, fold, pointOut, prose } from "./dom.js";
import { bodyOf } from "./history.js";
import { jsonTree } from "./tree.js";
import { asList, asText, counted, excerpt } from "./values.js";

const MOST_ADDED = 12;
const MOST_CHANGES = 5;
/** How much of a changed value is shown before the first character that differs. */
const CHANGE_CONTEXT = 40;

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

export function requestSteps(exchange, previous, served, faults) {
  const { kept, changed, added, lost } = compareHistory(exchange, previous, served);
  const draw = (one) => {
    const { block, role, path } = one;
    const drawn = blockStep(block, role, served);
    const isAtFault = path && faults.some((fault) => `${fault.path}.`.startsWith(`${path}.`));
    drawn.classList.toggle("at-fault", Boolean(isAtFault));
    if (one.changes) {
      drawn.classList.add("changed");
      drawn.lastChild.append(changeNotes(one));
    }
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
  const isRetry =
    kept.length > 0 && added.length + changed.length + lost.length === 0 && kept.at(-1).role !== "assistant";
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
    batched(changed, draw, MOST_ADDED),
    added.slice(-MOST_ADDED).map(draw),
  ];
}

function changeNotes({ changes, isMoved, path }) {
  const rest = changes.length - MOST_CHANGES;
  return el(
    "div.changes",
    isMoved && el("p", el("b", "Sent back out of order"), " at ", el("code", path)),
    changes.slice(0, MOST_CHANGES).map(changeNote),
    rest > 0 && el("p.faint", `and ${counted(rest, "more change")}`),
  );
}

function changeNote({ path, was, now }) {
  const [before, after] = [was, now].map((value) => JSON.stringify(value) ?? "");
  let same = 0;
  while (same < before.length && before[same] === after[same]) same++;
  const from = Math.max(0, same - CHANGE_CONTEXT);
  const shown = (text) =>
    text
      ? el("code.words", from > 0 && "…", excerpt(text.slice(from).toWellFormed(), 4 * CHANGE_CONTEXT))
      : el("span.faint", "nothing");
  return [
    el("p", el("b", "Changed"), path && [" at ", el("code", path)]),
    facts({ Was: shown(before), Now: shown(after) }),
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
  const tree = pathInValue && value !== undefined && jsonTree(value, { path: pathInValue });
  const click = () => {
    const marked = tree.querySelector(".marked") ?? tree;
    for (const details of tree.querySelectorAll("details")) details.open ||= details.contains(marked);
    pointOut(marked);
  };
  const place = path && el("code", path);
  return el(
    `div.fault.${tone}`,
    el("h4", title),
    message && el("p.words", message),
    facts({ ...details, At: tree && place ? el("button.link", { click }, place) : place }),
    tree,
  );
}
