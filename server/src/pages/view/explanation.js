// The fake's own account of an exchange: which steps played and why, and what the model saw.

import { blockStep, step } from "./blocks.js";
import { batched, chip, el, facts, fold, prose } from "./dom.js";
import { sentBlocks } from "./history.js";
import { asList, asText, counted, excerpt } from "./values.js";

/** `scriptName` is what to call a script that came from no file. */
export function playedStep({ explanation, rule }, scriptName) {
  if (!explanation) return undefined;
  const { script = scriptName, turn, found_by, entry, given_by } = explanation;
  const steps = asList(explanation.steps);
  const passedOver = asList(explanation.passed_over);
  const ofScript = script && [" of ", el("code", script)];
  let source = "The stock answer";
  if (given_by) source = `Given by ${given_by}`;
  else if (entry) source = [el("code", entry), ofScript];
  else if (rule) source = ["No entry", ofScript];
  const played = steps.filter(({ skipped }) => !skipped).map(({ step }) => step.split(":")[0]);
  const summary = [source, played.length > 0 && `: ${excerpt(played.join(", "), 80)}`];

  const stepLine = ({ path, step, skipped }) =>
    el("p", path && el("code.faint", `${path} `), el("code", step), " ", skipped && chip("skipped", "warn"));
  const reasonLine = ({ entry, reason }) => el("p", el("code.faint", `${entry} `), prose(reason));
  const details = () =>
    facts({
      Turn: [turn, found_by && [". ", prose(found_by)]],
      Steps: steps.length > 0 && steps.map(stepLine),
      "Passed over": passedOver.length > 0 && passedOver.map(reasonLine),
    });
  return step("aside.played", "script", fold(".data", summary, details, Boolean(rule)));
}

/** The history as the model read it, if a summary or an edit made that differ from what was sent. */
export function modelSawStep(exchange, served) {
  const saw = exchange.explanation?.model_saw;
  if (!saw) return undefined;
  const blocks = sentBlocks(exchange);
  const placesOf = (list) => new Set(asList(list).map(String));
  const [cleared, dropped] = [placesOf(saw.cleared), placesOf(saw.dropped)];
  const summaryAt = blocks.findIndex(({ place }) => place === String(saw.from));
  const read = blocks.slice(Math.max(0, summaryAt)).filter(({ place }) => !dropped.has(place));
  const differences = [
    summaryAt > 0 && `a summary in place of ${counted(summaryAt, "block")}`,
    cleared.size > 0 && `${counted(cleared.size, "block")} cleared`,
    dropped.size > 0 && `${counted(dropped.size, "thinking block")} left out`,
  ].filter(Boolean);
  if (differences.length === 0) return undefined;

  const draw = ({ block, role, place }) => {
    if (!cleared.has(place)) return blockStep(block, role, served);
    const isResult = block?.tool_use_id !== undefined;
    const name = isResult ? served.nameOfCall(block.tool_use_id) : block?.name;
    const what = chip(isResult ? "result cleared" : "input cleared", "warn");
    return step(
      "tool",
      isResult ? "tool result" : "tool call",
      el("code.name", asText(name ?? "")),
      " ",
      what,
    );
  };
  const summary = `${counted(read.length, "block")}, with ${differences.join(", and ")}`;
  return step(
    "aside.saw",
    "model saw",
    fold(".data", summary, () => batched(read, draw)),
  );
}
