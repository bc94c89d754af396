// The causes of each report's findings, as the terminal lists them: one card for each, with its smallest run.

import { batched, chip, el, facts, prose } from "../../../../server/src/pages/view/dom.js";
import { findingFault } from "../../../../server/src/pages/view/findings.js";
import { counted, digits } from "../../../../server/src/pages/view/values.js";
import { columnTitle, runNoun } from "./columns.js";
import { outputsSideBySide } from "./explored.js";
import { badge, GRADES, worstGrade } from "./grades.js";
import { copyable, linkTo } from "./links.js";

const MOST_RUNS_NAMED = 5;

export function causeList(columns, rows) {
  const section = (column) => {
    const failing = column.causes.filter(({ runs }) => worstGrade(runs[0].findings) === "fail").length;
    const tally = `${counted(column.causes.length, "cause")}, ${digits(failing)} failing`;
    return el(
      "section",
      el(
        "h2",
        columnTitle(column),
        el("span.faint", ` · ${column.causes.length > 0 ? tally : "no findings"}`),
      ),
      batched(column.causes, (cause) => causeCard(cause, column, rows), 50),
    );
  };
  return el("div.causes", columns.map(section));
}

function causeCard({ check, runs }, column, rows) {
  const [{ result, findings }, ...others] = runs;
  const [finding] = findings;
  const grade = worstGrade(findings);
  const { title, message, details } = findingFault(
    { ...finding, message: withoutVariation(finding.message, result) },
    rows.find(({ id }) => id === check)?.check?.fix,
  );
  const link = ({ id }, content) => linkTo(column, { check, case: id }, content);
  const rest = others.length - MOST_RUNS_NAMED;
  const place = [finding.request && `request ${finding.request}`, finding.path].filter(Boolean).join(", ");
  return el(
    `article.cause.${GRADES[grade].tone}`,
    el(
      "h3",
      badge(grade),
      link(result, el("code", check, finding.cause && el("span.faint", `:${finding.cause}`))),
      chip(counted(runs.length, runNoun(column))),
    ),
    el("p", title),
    message,
    facts({
      Varied: result.explored && prose(result.about ?? ""),
      "Seen in": [link(result, el("code", result.id)), place && el("span.faint", ` at ${place}`)],
      "Also in": others.length > 0 && [
        others
          .slice(0, MOST_RUNS_NAMED)
          .map((run, at) => [at > 0 && ", ", link(run.result, el("code", run.result.id))]),
        rest > 0 && el("span.faint", ` and ${digits(rest)} more`),
      ],
      ...details,
      Rerun: result.rerun && copyable(result.rerun),
    }),
    outputsSideBySide(result, column),
  );
}

/** The message of a varied run opens with the variation, which has a line of its own here. */
function withoutVariation(message, { explored, about }) {
  return explored && about && message.startsWith(`${about} `) ? message.slice(about.length + 1) : message;
}
