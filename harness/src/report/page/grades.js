// How grades and verdicts are shown: by a sign and a shape as well as a colour.

import { chip, el } from "../../../../server/src/pages/view/dom.js";

/** How a client did on a check, from worst to best. */
export const GRADES = {
  fail: { sign: "✕", word: "fails", tone: "bad" },
  known: { sign: "✕", word: "known failure", tone: "bad" },
  warn: { sign: "!", word: "warning", tone: "warn" },
  pass: { sign: "✓", word: "passes", tone: "good" },
  unrecorded: { sign: "○", word: "no finding", tone: "good" },
  unexercised: { sign: "–", word: "not exercised", tone: "aside" },
};

export const FINDING_GRADES = ["fail", "known", "warn"];

/** The verdicts that a case may have, from worst to best. */
export const VERDICT_TONES = { fail: "bad", error: "bad", warn: "warn", pass: "good", skip: "aside" };

export function badge(grade, count = "") {
  const { sign, word, tone } = GRADES[grade];
  return el(`span.badge.${tone}`, { "data-grade": grade, title: word }, `${sign} ${count}`.trim());
}

export function gradeOf({ level, known }) {
  if (level !== "must") return "warn";
  return known ? "known" : "fail";
}

export function worstGrade(findings) {
  return FINDING_GRADES.find((grade) => findings.some((finding) => gradeOf(finding) === grade));
}

export function verdictChip({ verdict }) {
  return chip(verdict, VERDICT_TONES[verdict]);
}

export function hasFailed({ verdict }) {
  return verdict === "fail" || verdict === "error";
}

export function skipReason({ lacks }) {
  return lacks ? `the client lacks \`${lacks}\`` : "the report gives no reason";
}
