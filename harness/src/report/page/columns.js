// A column is one report. It has a name for addresses, a label, and the earlier run of its client, if any.

import { FINDING_GRADES, gradeOf, worstGrade } from "./grades.js";

/** `files` has the name of each report's file, and `causes` its causes, with cases and findings by their index. */
export function columnsOf(reports, files, causes) {
  const columns = reports.map((report, index) => ({
    ...report,
    index,
    causes: causes[index].map(({ check, runs }) => ({ check, runs: runs.map((run) => runOf(run, report)) })),
    isExploration: report.cases.some(({ explored }) => explored),
    byId: new Map(report.cases.map((result) => [result.id, result])),
  }));
  for (const runs of Map.groupBy(columns, ({ client }) => client.name).values()) {
    for (const [at, column] of runs.entries()) {
      const { name, version } = column.client;
      const twins = runs.filter(({ client }) => client.version === version);
      const place = twins.indexOf(column) + 1;
      // From the most exact to the shortest. An address takes the shortest that is clear.
      column.names = [`${name}@${version}~${place}`, `${name}@${version}`, name];
      column.name = column.names[[twins, runs].filter((some) => some.length === 1).length];
      column.label = runs.length > 1 && [`run ${at + 1}`, files[column.index]].filter(Boolean).join(" · ");
      column.earlier = runs[at - 1];
    }
  }
  return columns;
}

function runOf([caseIndex, findingIndexes], { cases }) {
  const result = cases[caseIndex];
  return { result, findings: findingIndexes.map((index) => result.findings[index]) };
}

export function runNoun({ isExploration }) {
  return isExploration ? "variation" : "case";
}

/** A name that fits several runs means the latest. */
export function findColumn(columns, name) {
  return columns.findLast(({ names }) => names.includes(name)) ?? columns[Number(name) - 1];
}

export function columnTitle({ client, label }) {
  return [client.name, client.version, label && `(${label})`].filter(Boolean).join(" ");
}

export function findingsOf(result, check) {
  return result?.findings.filter((finding) => finding.check === check) ?? [];
}

/** What a column shows for a row's check: its `grade`, a count for each grade of finding, and the cases. */
export function cellOf(row, column) {
  const { grade, cases, causes } = row.cells[column.index];
  const results = cases.map(([index]) => column.cases[index]);
  const found = results.filter((result) => findingsOf(result, row.id).length > 0);
  const counts = FINDING_GRADES.map((grade) => ({
    grade,
    cases: found.filter((result) => findingsOf(result, row.id).some((one) => gradeOf(one) === grade)).length,
    causes: causes[grade],
  }));
  return {
    grade: grade === "unexercised" && !tellsExercised(column) ? "unrecorded" : grade,
    counts: counts.filter(({ cases }) => cases > 0),
    found,
    passed: results.filter((result) => findingsOf(result, row.id).length === 0),
  };
}

/** A case that passed exercised something, so a report that lists nothing for it does not keep that list. */
function tellsExercised({ cases }) {
  return cases.some(({ exercised }) => exercised?.length) || cases.every(({ verdict }) => verdict !== "pass");
}

/** What became of a check in a case since the earlier run: `new`, `fixed`, `regraded` or nothing. */
export function changeIn(column, id, check) {
  if (!column.earlier) return undefined;
  const result = column.byId.get(id);
  const before = worstGrade(findingsOf(column.earlier.byId.get(id), check));
  const after = worstGrade(findingsOf(result, check));
  if (before === after) return undefined;
  if (after) return before ? "regraded" : "new";
  // A case that was not played, or gave no report, shows no mending.
  const isJudged = result && result.verdict !== "skip" && findingsOf(result, "adapter-answers").length === 0;
  return isJudged ? "fixed" : undefined;
}

/** The cases in which a check has changed, by the kind of change. */
export function changesTo(column, check) {
  const changed = column.earlier ? column.cases.filter(({ id }) => changeIn(column, id, check)) : [];
  return Map.groupBy(changed, ({ id }) => changeIn(column, id, check));
}

/** Whether a case has another verdict, or other findings, than in the earlier run. */
export function hasChanged({ earlier, byId }, id) {
  const outcome = (result) => {
    const findings = result?.findings.map((finding) => `${finding.check} ${gradeOf(finding)}`);
    return JSON.stringify([result?.verdict, [...new Set(findings)].sort()]);
  };
  return Boolean(earlier) && outcome(earlier.byId.get(id)) !== outcome(byId.get(id));
}
