// The table of checks by clients.

import { chip, el, prose } from "../../../../server/src/pages/view/dom.js";
import { counted } from "../../../../server/src/pages/view/values.js";
import { badge, clientName, GRADES, isFinding } from "./grades.js";

const VERDICT_TONES = { fail: "bad", error: "bad", warn: "warn", pass: "good", skip: "aside" };

export function legend(reports) {
  const anyVendorLoop = reports.some(({ client }) => client.runs_vendor_loop);
  return el(
    "p.legend",
    Object.entries(GRADES).map(([grade, { word }]) => el("span", badge(grade), word)),
    anyVendorLoop && el("span", "† has no loop of its own, so its adapter runs the vendor's documented one"),
  );
}

/** `onOpen` is given the row and the column of a cell. */
export function matrixTable(rows, reports, onOpen) {
  const groups = Map.groupBy(rows, ({ cells }) => {
    if (cells.some(({ grade }) => isFinding(grade))) return "With findings";
    return cells.some(({ grade }) => grade === "pass") ? "Passed wherever exercised" : "Not exercised";
  });
  const group = (title) => {
    const heading = { colspan: reports.length + 1, scope: "rowgroup" };
    const members = groups.get(title);
    return (
      members &&
      el(
        "tbody",
        el("tr.group", el("th", heading, title, el("span.faint", ` · ${counted(members.length, "check")}`))),
        members.map((row) => checkRow(row, reports, onOpen)),
      )
    );
  };
  const table = el(
    "table.matrix",
    { keydown: moveInGrid },
    el("thead", el("tr", el("th", { scope: "col" }, "Check"), reports.map(clientHeading))),
    ["With findings", "Passed wherever exercised", "Not exercised"].map(group),
  );
  table.querySelector("button").tabIndex = 0;
  return el("div.sheet", table);
}

function clientHeading({ client, cases }) {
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
    el("div.verdicts", tallies.map(share)),
    el(
      "div.tallies",
      tallies.map(({ verdict, count }) => el("span", `${count} ${verdict}`)),
    ),
  );
}

function checkRow(row, reports, onOpen) {
  const cellButton = ({ grade, cases }, column) => {
    const count = cases.filter(([, other]) => other === grade).length;
    const verdict = `${GRADES[grade].word}${count ? ` in ${counted(count, "case")}` : ""}`;
    const label = `${row.id}, ${clientName(reports[column].client)}: ${verdict}`;
    const attributes = { "aria-label": label, tabindex: -1, click: () => onOpen(row, column) };
    return el("td", el("button", attributes, badge(grade, isFinding(grade) ? count : "")));
  };
  const about = row.check ? prose(row.check.expects) : "Not a check of this release.";
  const level = row.check?.level === "should" && chip("should");
  return el(
    "tr",
    el("th", { scope: "row" }, el("code.check", row.id), " ", level, el("p.faint", about)),
    row.cells.map(cellButton),
  );
}

/** The table is one tab stop, and the arrow keys move inside it. */
function moveInGrid(event) {
  const buttons = [...event.currentTarget.querySelectorAll("button")];
  const width = event.target.closest("tr").querySelectorAll("button").length;
  const stride = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -width, ArrowDown: width }[event.key];
  const next = buttons[buttons.indexOf(event.target) + stride];
  if (!next) return;
  event.preventDefault();
  for (const button of buttons) button.tabIndex = button === next ? 0 : -1;
  next.focus();
}
