// The verdict on the whole report, and the cases that were skipped.

import { el, fold, prose } from "../../../../server/src/pages/view/dom.js";
import { counted, digits } from "../../../../server/src/pages/view/values.js";
import { columnTitle, runNoun } from "./columns.js";
import { hasFailed, skipReason } from "./grades.js";
import { linkTo } from "./links.js";

export function verdictBanner(columns) {
  const [tone, headline, detail] =
    columns.length === 1 ? verdictOnCases(columns[0]) : verdictOnClients(columns);
  return el(`section.verdict.${tone}`, el("h2", headline), detail && el("p", detail), skipList(columns));
}

function playedCases({ cases }) {
  return cases.filter(({ verdict, explored }) => verdict !== "skip" && explored?.kind !== "clean");
}

function hasWarned({ verdict }) {
  return verdict === "warn";
}

/** A tone, a headline and a further sentence. */
function verdictOnCases(column) {
  const noun = runNoun(column);
  const played = playedCases(column);
  const failed = played.filter(hasFailed).length;
  const warned = played.filter(hasWarned).length;
  const ofAll = `of ${counted(played.length, noun)}`;
  const detail = warned > 0 && `${counted(warned, noun)} had only warnings or known failures.`;
  if (failed > 0) return ["bad", `${digits(failed)} ${ofAll} failed`, detail];
  if (column.cases.some(hasFailed)) return ["bad", "The clean run failed", detail];
  if (played.length === 0) return ["warn", `No ${noun} was played`];
  if (warned > 0) return ["warn", `None ${ofAll} failed`, detail];
  return [
    "good",
    played.length === 1 ? `The ${noun} passed` : `All ${digits(played.length)} ${noun}s passed`,
  ];
}

/** Each client plays the same cases, so a sum of them would mean nothing. */
function verdictOnClients(columns) {
  const clients = new Set(columns.map(({ client }) => `${client.name} ${client.version}`));
  const all = counted(columns.length, clients.size === columns.length ? "client" : "report");
  const having = (test) => columns.filter(({ cases }) => cases.some(test));
  const named = (words, some) => `${words}: ${some.map(columnTitle).join(", ")}.`;
  const [failing, warning] = [having(hasFailed), having(hasWarned)];
  const idle = columns.filter((column) => playedCases(column).length === 0);
  const verb = failing.length === 1 ? "fails" : "fail";
  if (failing.length > 0)
    return ["bad", `${digits(failing.length)} of ${all} ${verb}`, named("Failing", failing)];
  if (idle.length > 0) return ["warn", `None of ${all} fails`, named("No case was played by", idle)];
  if (warning.length > 0)
    return ["warn", `None of ${all} fails`, named("With warnings or known failures", warning)];
  return ["good", `All ${all} pass`];
}

function skipList(columns) {
  const reasonLine = (column, [reason, cases]) => {
    const link = ({ id }) => linkTo(column, { case: id }, el("code", id));
    const heading = [el("b", columnTitle(column)), ` skipped ${counted(cases.length, "case")}, since `];
    return el(
      "p.skipped",
      heading,
      prose(reason),
      ": ",
      cases.map((one) => [link(one), " "]),
    );
  };
  const linesOf = (column) => {
    const skipped = column.cases.filter(({ verdict }) => verdict === "skip");
    return [...Map.groupBy(skipped, skipReason)].map((entry) => reasonLine(column, entry));
  };
  const all = columns.flatMap(({ cases }) => cases).filter(({ verdict }) => verdict === "skip");
  const features = [...new Set(all.map(({ lacks }) => lacks))].filter(Boolean);
  const summary = [
    columns.length === 1 ? `${counted(all.length, "case")} skipped` : "Some cases were skipped",
    features.length > 0 && `, for lack of ${features.join(", ")}`,
  ];
  return all.length > 0 && fold(".data", summary, () => columns.map(linesOf));
}
