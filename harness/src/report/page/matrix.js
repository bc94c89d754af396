// The table of checks by clients.

import { chip, el, prose } from "../../../../server/src/pages/view/dom.js";
import { counted } from "../../../../server/src/pages/view/values.js";
import { cellOf, changesTo, columnTitle } from "./columns.js";
import { badge, FINDING_GRADES, GRADES, VERDICT_TONES } from "./grades.js";

const GROUP_TITLES = ["With findings", "Passed wherever exercised", "No finding", "Not exercised"];

export function legend(rows, columns) {
  const anyVendorLoop = columns.some(({ client }) => client.runs_vendor_loop);
  const anyUnrecorded = columns.some((column) =>
    rows.some((row) => cellOf(row, column).grade === "unrecorded"),
  );
  const grades = Object.entries(GRADES).filter(([grade]) => grade !== "unrecorded" || anyUnrecorded);
  return el(
    "p.legend",
    grades.map(([grade, { word }]) => el("span", badge(grade), word)),
    el("span", "A number counts distinct causes. Open a cell to see its cases."),
    anyVendorLoop && el("span", "† has no loop of its own, so its adapter runs the vendor's documented one"),
  );
}

/** `onOpen` is given the place of a cell. */
export function matrixTable(rows, columns, onOpen) {
  const groups = Map.groupBy(rows, (row) => {
    const grades = columns.map((column) => cellOf(row, column).grade);
    const kinds = [FINDING_GRADES, ["pass"], ["unrecorded"], ["unexercised"]];
    return GROUP_TITLES[kinds.findIndex((kind) => grades.some((grade) => kind.includes(grade)))];
  });
  const group = (title) => {
    const heading = { colspan: columns.length + 1, scope: "rowgroup" };
    const members = groups.get(title);
    return (
      members &&
      el(
        "tbody",
        el(
          "tr.group",
          el("th", heading, el("b", title, el("span.faint", ` · ${counted(members.length, "check")}`))),
        ),
        members.map((row) => checkRow(row, columns, onOpen)),
      )
    );
  };
  return gridTable("Check", columns, GROUP_TITLES.map(group));
}

/** A table with a column for each report, and a button in each cell. */
export function gridTable(corner, columns, bodies) {
  const table = el(
    "table.matrix",
    { keydown: moveInGrid },
    el("thead", el("tr", el("th", { scope: "col" }, corner), columns.map(clientHeading))),
    bodies,
  );
  table.querySelector("td button")?.setAttribute("tabindex", 0);
  return el("div.sheet", table);
}

function clientHeading({ client, cases, label }) {
  const byVerdict = Map.groupBy(cases, ({ verdict }) => verdict);
  const tallies = Object.entries(VERDICT_TONES)
    .filter(([verdict]) => byVerdict.has(verdict))
    .map(([verdict, tone]) => ({ tone, verdict, count: byVerdict.get(verdict).length }));
  const share = ({ tone, count }) => {
    const part = el(`i.${tone}`);
    part.style.flexGrow = count;
    return part;
  };
  return el(
    "th.client",
    { scope: "col" },
    el("b", client.name, client.runs_vendor_loop && " †"),
    el("code", client.version),
    label && el("p.run", label),
    el("div.verdicts", tallies.map(share)),
    el(
      "div.tallies",
      tallies.map(({ verdict, count }) => el("span", `${count} ${verdict}`)),
    ),
  );
}

function checkCell(row, column, onOpen) {
  const { grade, counts, passed } = cellOf(row, column);
  const inCases = (grade, count) => `${GRADES[grade].word}${count ? ` in ${counted(count, "case")}` : ""}`;
  const verdict =
    counts.map(({ grade, cases }) => inCases(grade, cases)).join(", ") || inCases(grade, passed.length);
  const label = `${row.id}, ${columnTitle(column)}: ${verdict}`;
  const click = () => onOpen({ client: column.name, check: row.id });
  const count = ({ grade, cases, causes }) =>
    el("span.count", badge(grade, causes), causes !== cases && el("small", `in ${counted(cases, "case")}`));
  const changes = [...changesTo(column, row.id)].map(([kind, cases]) =>
    chip(`${cases.length} ${kind}`, "change"),
  );
  const button = el(
    "button",
    { "aria-label": label, tabindex: counts.length > 0 ? 0 : -1, click },
    counts.length > 0 ? counts.map(count) : badge(grade),
  );
  return el("td", button, changes.length > 0 && el("p.since", changes));
}

function checkRow(row, columns, onOpen) {
  const about = row.check ? prose(row.check.expects) : "Not a check of this release.";
  const level = row.check?.level === "should" && chip("should");
  return el(
    "tr",
    el("th", { scope: "row" }, el("code.check", row.id), " ", level, el("p.faint", about)),
    columns.map((column) => checkCell(row, column, onOpen)),
  );
}

/** Tab stops at the first cell and at each that has findings. The arrow keys reach the others. */
function moveInGrid(event) {
  const buttons = [...event.currentTarget.querySelectorAll("td button")];
  const width = event.target.closest("tr").querySelectorAll("button").length;
  const stride = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -width, ArrowDown: width }[event.key];
  const next = buttons[buttons.indexOf(event.target) + stride];
  if (!next) return;
  event.preventDefault();
  next.focus();
}
