// Draws the report. The address names the open cell, so that a link can lead to it.

import { el } from "../../../../server/src/pages/view/dom.js";
import { counted } from "../../../../server/src/pages/view/values.js";
import { cellDetails } from "./cases.js";
import { legend, matrixTable } from "./matrix.js";

const { reports, rows } = JSON.parse(document.getElementById("data").textContent);
const drawer = document.querySelector("dialog");

function openCell(row, column) {
  drawer.replaceChildren(...cellDetails(row, row.cells[column], reports[column]));
  if (!drawer.open) drawer.showModal();
  history.replaceState(null, "", `#${new URLSearchParams({ check: row.id, client: column + 1 })}`);
}

function openLinkedCell() {
  const link = new URLSearchParams(location.hash.slice(1));
  const [row, column] = [rows.find(({ id }) => id === link.get("check")), Number(link.get("client")) - 1];
  if (row?.cells[column]) openCell(row, column);
}

const caseCount = reports.reduce((sum, { cases }) => sum + cases.length, 0);
const scope = `${counted(reports.length, "client")}, ${counted(caseCount, "case")} in all.`;
document
  .querySelector("main")
  .append(
    el("p.faint", `${scope} A number counts the cases with that finding. Open a cell to see them.`),
    legend(reports),
    matrixTable(rows, reports, openCell),
  );
document.querySelector("main").style.setProperty("--clients", reports.length);

drawer.addEventListener("close", () => drawer.open || history.replaceState(null, "", "#"));
// Its content fills it, so only the backdrop is the dialog itself.
drawer.addEventListener("pointerdown", (event) => event.target === drawer && drawer.close());
addEventListener("hashchange", openLinkedCell);
openLinkedCell();
