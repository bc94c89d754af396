// Draws the report. The address holds the filters and what is open, by client, case and check.

import { amendPlace, pushPlace, readPlace } from "../../../../server/src/pages/view/address.js";
import { el } from "../../../../server/src/pages/view/dom.js";
import { parseJson } from "../../../../server/src/pages/view/values.js";
import { caseTable, VERDICT_FILTERS } from "./case-table.js";
import { caseDrawer, checkDrawer } from "./cases.js";
import { causeList } from "./causes.js";
import { columnsOf, findColumn } from "./columns.js";
import { legend, matrixTable } from "./matrix.js";
import { verdictBanner } from "./summary.js";

const { reports, files, rows, causes } = parseJson(document.getElementById("data").textContent);
const columns = columnsOf(reports, files, causes);
const drawer = document.querySelector("dialog");
const searchBox = document.getElementById("search");
const verdictMenu = document.getElementById("verdict");
const tableArea = document.getElementById("table");
const NOTHING_OPEN = { client: "", case: "", check: "" };
const VIEWS = ["causes", "checks", "cases"];
/** With no findings there are no causes, and the checks show what was looked at. */
const FIRST_VIEW = causes.flat().length > 0 ? "causes" : "checks";
/** The filters that the table was drawn for. It is kept while they stay, and so is the focus in it. */
let drawnFor;

function goTo(changes) {
  pushPlace({ ...readPlace(), ...changes });
  drawPage();
}

function openCell(place) {
  goTo({ ...NOTHING_OPEN, ...place });
}

function drawTable({ view: named, search = "", verdict = "" }) {
  const chosen = VIEWS.includes(named) ? named : FIRST_VIEW;
  const view = search || verdict ? "cases" : chosen;
  searchBox.value = search;
  verdictMenu.value = verdict;
  for (const id of VIEWS) document.getElementById(id).setAttribute("aria-pressed", id === view);
  const filters = JSON.stringify([view, search, verdict]);
  if (drawnFor === filters) return;
  drawnFor = filters;
  document.body.dataset.view = view;
  if (view === "causes") tableArea.replaceChildren(causeList(columns, rows));
  else if (view === "cases") tableArea.replaceChildren(caseTable(columns, { search, verdict }, openCell));
  else tableArea.replaceChildren(legend(rows, columns), matrixTable(rows, columns, openCell));
}

function drawDrawer(place) {
  const column = findColumn(columns, place.client);
  const row = rows.find(({ id }) => id === place.check);
  const isKnown = column && (place.check ? row : place.case);
  document.getElementById("lost").hidden = !place.client || Boolean(isKnown);
  if (!isKnown) return drawer.close();
  drawer.replaceChildren(
    ...(row ? checkDrawer(row, column, place.case) : caseDrawer(place.case, column, rows)),
  );
  drawer.classList.toggle("wide", column.isExploration);
  if (!drawer.open) drawer.showModal();
  drawer.querySelector(".linked")?.scrollIntoView({ block: "start" });
}

function drawPage() {
  drawTable(readPlace());
  drawDrawer(readPlace());
}

const hasEarlierRuns = columns.some(({ earlier }) => earlier);
for (const [value, { words }] of Object.entries(VERDICT_FILTERS)) {
  if (value !== "changed" || hasEarlierRuns) verdictMenu.append(el("option", { value }, words));
}
document.querySelector("h1").after(verdictBanner(columns));
document.querySelector("main").style.setProperty("--clients", columns.length);

for (const view of ["causes", "checks"]) {
  document.getElementById(view).addEventListener("click", () => goTo({ view, search: "", verdict: "" }));
}
document.getElementById("cases").addEventListener("click", () => goTo({ view: "cases" }));
verdictMenu.addEventListener("change", () => goTo({ view: "cases", verdict: verdictMenu.value }));
searchBox.addEventListener("input", () => {
  const changes = { view: "cases", search: searchBox.value };
  if (readPlace().search) amendPlace(changes);
  goTo(changes);
});
drawer.addEventListener("close", () => {
  // The page closes it too, for an address that names nothing, and that is no step.
  if (!drawer.open && document.getElementById("lost").hidden) openCell({});
});
// Its content fills it, so only the backdrop is the dialog itself.
drawer.addEventListener("pointerdown", (event) => event.target === drawer && drawer.close());
addEventListener("popstate", drawPage);
drawPage();
