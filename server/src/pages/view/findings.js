// A finding of the judge, in the form in which a card shows a fault.

import { chip, clamped, el, prose } from "./dom.js";

/** `checkFix` is the fix of the finding's check, for a finding that has none of its own. */
export function findingFault(finding, checkFix) {
  const { level, known, message, request, path, expected, actual, rule, fix = checkFix } = finding;
  const details = {
    Expected: expected && el("code.words", expected),
    Actual: actual && el("code.words", actual),
    Rule: rule && el("code", rule),
    Fix: fix && prose(fix),
  };
  const [headline, ...rest] = message.split("\n");
  return {
    title: [prose(headline), " ", chip(known ? `${level}, known` : level)],
    tone: level === "must" ? "bad" : "warn",
    message: rest.length > 0 && el("code.verbatim", clamped(rest.join("\n"), 5000)),
    request,
    path,
    details,
  };
}
