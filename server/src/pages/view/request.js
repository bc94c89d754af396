// The request's half of an exchange: what it adds to the history, and any fault in it.

import { blockStep, step } from "./blocks.js";
import { changeNotes, compareHistory } from "./changes.js";
import { batched, el, facts, fold, pointOut, prose } from "./dom.js";
import { modelSawStep } from "./explanation.js";
import { isSummaryRequest, isThreadFragment } from "./history.js";
import { settingSteps } from "./settings.js";
import { jsonTree } from "./tree.js";
import { asText, counted, excerpt } from "./values.js";

const MOST_ADDED = 12;

export function requestSteps(exchange, previous, served, faults) {
  const isFragment = isThreadFragment(exchange);
  const compared = isFragment ? undefined : previous;
  const { kept, changed, added, lost, summarized } = compareHistory(exchange, compared, served);
  served.noteCalls([...kept, ...changed, ...added]);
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
  const earlier = added.slice(0, -MOST_ADDED);
  const isRetry =
    kept.length > 0 &&
    added.length + changed.length + lost.length === 0 &&
    kept.at(-1).role !== "assistant" &&
    !isSummaryRequest(exchange);
  return [
    settingSteps(exchange, compared),
    isFragment && step("aside", "history", el("p.faint", "Left to the thread")),
    folded("aside", "history", `${counted(summarized.length, "block")} replaced by a summary`, summarized),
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
    modelSawStep(exchange, served),
  ];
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
