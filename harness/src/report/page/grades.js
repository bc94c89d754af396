// How a grade is shown: by a sign and a shape as well as a colour.

import { el } from "../../../../server/src/pages/view/dom.js";

export const GRADES = {
  fail: { sign: "✕", word: "fails", tone: "bad" },
  known: { sign: "✕", word: "known failure", tone: "bad" },
  warn: { sign: "!", word: "warning", tone: "warn" },
  pass: { sign: "✓", word: "passes", tone: "good" },
  unexercised: { sign: "–", word: "not exercised", tone: "aside" },
};

export function badge(grade, count = "") {
  const { sign, word, tone } = GRADES[grade];
  return el(`span.badge.${tone}`, { "data-grade": grade, title: word }, `${sign} ${count}`.trim());
}

export function isFinding(grade) {
  return grade !== "pass" && grade !== "unexercised";
}

export function clientName({ name, version }) {
  return `${name} ${version}`.trim();
}
