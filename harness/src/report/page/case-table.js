// The table of cases by clients, narrowed by a search and a verdict.

import { chip, el, prose } from "../../../../server/src/pages/view/dom.js";
import { counted, digits } from "../../../../server/src/pages/view/values.js";
import { columnTitle, hasChanged } from "./columns.js";
import { hasFailed, skipReason, verdictChip } from "./grades.js";
import { gridTable } from "./matrix.js";

const ROW_STEP = 500;

/** Each filter's words, and which results it keeps. */
export const VERDICT_FILTERS = {
  fail: { words: "Failures", keeps: hasFailed },
  warn: { words: "Warnings", keeps: ({ verdict }) => verdict === "warn" },
  pass: { words: "Passes", keeps: ({ verdict }) => verdict === "pass" },
  skip: { words: "Skips", keeps: ({ verdict }) => verdict === "skip" },
  changed: { words: "Changed", keeps: ({ id }, column) => hasChanged(column, id) },
};

/** `onOpen` is given the place of a cell. */
export function caseTable(columns, { search = "", verdict }, onOpen) {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const filter = Object.hasOwn(VERDICT_FILTERS, verdict) && VERDICT_FILTERS[verdict];
  const isWanted = (result, column) => {
    const text = searchedText(result, column);
    return words.every((word) => text.includes(word)) && (!filter || filter.keeps(result, column));
  };
  const all = new Set(columns.flatMap(({ cases }) => cases.map(({ id }) => id)));
  const ids = [...all].filter((id) =>
    columns.some((column) => column.byId.has(id) && isWanted(column.byId.get(id), column)),
  );
  const heading = { colspan: columns.length + 1, scope: "rowgroup" };
  const tally =
    ids.length === 0 ? "No case matches" : `${digits(ids.length)} of ${counted(all.size, "case")}`;
  const rowsFrom = (start) => {
    const rest = ids.length - start - ROW_STEP;
    const click = () => more.replaceWith(...rowsFrom(start + ROW_STEP));
    const more = el(
      "tr",
      el("th", heading, el("button.more", { click }, `Show more (${digits(rest)} left)`)),
    );
    const rows = ids.slice(start, start + ROW_STEP).map((id) => caseRow(id, columns, onOpen));
    return rest > 0 ? [...rows, more] : rows;
  };
  return gridTable(
    "Case",
    columns,
    el("tbody.results", el("tr.group", el("th", heading, el("b", tally))), rowsFrom(0)),
  );
}

function searchedText({ id, about, lacks, findings }, column) {
  const found = findings.flatMap(({ check, message, rule }) => [check, message, rule]);
  return [id, about, lacks, columnTitle(column), ...found].join("\n").toLowerCase();
}

function caseRow(id, columns, onOpen) {
  const about = columns.map(({ byId }) => byId.get(id)?.about).find(Boolean);
  const cell = (column) => {
    const result = column.byId.get(id);
    const label = `${id}, ${columnTitle(column)}: ${result?.verdict ?? "not run"}`;
    const attributes = {
      "aria-label": label,
      tabindex: result?.findings.length > 0 ? 0 : -1,
      click: () => onOpen({ client: column.name, case: id }),
    };
    const checks = [...new Set(result?.findings.map(({ check }) => check))];
    const before = column.earlier?.byId.get(id)?.verdict ?? "not run";
    return el(
      "td",
      el(
        "button",
        attributes,
        result ? verdictChip(result) : el("span.faint", "not run"),
        hasChanged(column, id) && chip(before === result?.verdict ? "changed" : `was ${before}`, "change"),
        checks.map((check) => el("small", check)),
        result?.verdict === "skip" && el("small", prose(skipReason(result))),
      ),
    );
  };
  const name = el("th", { scope: "row" }, el("code.check", id), about && el("p.faint", prose(about)));
  return el("tr", name, columns.map(cell));
}
