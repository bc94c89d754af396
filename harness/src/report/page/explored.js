// A run of `explore` beside the clean run that it is judged by.

import { chip, el } from "../../../../server/src/pages/view/dom.js";
import { cardDrawer, cardsAround } from "./exchanges.js";

export const VARIATION_KINDS = {
  harmless: "The same answer, delivered in another way. The program must end as in the clean run.",
  fault: "The answer is taken away. The program must recover or say so.",
};

/** The clean run, if this is a varied run that was kept in full. */
function cleanRunFor({ explored, exchanges }, column) {
  const isKept = explored && explored.kind !== "clean" && (exchanges || explored.output);
  return isKept ? column.byId.get("clean") : undefined;
}

/** How both runs ended, with the lines marked that only one of them printed. */
export function outputsSideBySide(result, column) {
  const clean = cleanRunFor(result, column);
  return (
    clean &&
    el(
      "div.beside",
      el("div", runEnding("The clean run", clean.explored, result.explored, "del")),
      el("div", runEnding("The varied run", result.explored, clean.explored, "ins")),
    )
  );
}

/** The requests of both runs, from the first that was varied. `card` draws one of the varied run's. */
export function exchangesSideBySide(result, column, card) {
  const clean = cleanRunFor(result, column);
  if (!clean) return undefined;
  const firstVaried = Math.min(...(result.explored.varied ?? []));
  const side = (title, { exchanges = [] }, draw) =>
    el(
      "div",
      el("h4", title),
      cardsAround(exchanges, draw, ({ number }) => number >= firstVaried),
    );
  return el(
    "div.beside",
    side("Requests of the clean run", clean, cardDrawer(clean)),
    side("Requests of the varied run", result, card),
  );
}

export function runEnding(title, { exit_code, output = "" }, other, mark) {
  const otherLines = new Set((other?.output ?? "").split("\n"));
  const line = (text) => [!other || otherLines.has(text) ? text : el(mark, text), "\n"];
  const status = Number.isInteger(exit_code) ? `exit ${exit_code}` : "stopped";
  return [
    el("h4", title, " ", chip(status, exit_code === 0 ? "" : "bad")),
    output.trim()
      ? el("pre.console", { tabindex: 0 }, output.trimEnd().split("\n").map(line))
      : el("p.faint", "It printed nothing."),
  ];
}
