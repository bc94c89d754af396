// What a cell opens: a check and the cases behind its grade, or one case. Each fault is marked in its exchange.

import { amendPlace } from "../../../../server/src/pages/view/address.js";
import { batched, chip, clamped, el, facts, fold, prose } from "../../../../server/src/pages/view/dom.js";
import { findingFault } from "../../../../server/src/pages/view/findings.js";
import { faultPanel } from "../../../../server/src/pages/view/request.js";
import { jsonTree } from "../../../../server/src/pages/view/tree.js";
import { counted } from "../../../../server/src/pages/view/values.js";
import { cellOf, changeIn, changesTo, columnTitle, findingsOf, hasChanged } from "./columns.js";
import { cardDrawer, cardsAround } from "./exchanges.js";
import { exchangesSideBySide, outputsSideBySide, runEnding, VARIATION_KINDS } from "./explored.js";
import { badge, GRADES, skipReason, verdictChip, worstGrade } from "./grades.js";
import { copyable, linkTo } from "./links.js";

const IN_REPORT = /^report\./;

function drawerParts(name, column, chips, ...content) {
  return [
    el(
      "header",
      el("h2", { id: "opened" }, el("code", name), el("span.faint", ` ${columnTitle(column)}`)),
      chips,
      el("form", { method: "dialog" }, el("button.button", "Close")),
    ),
    el("div.cases", { tabindex: -1, autofocus: "" }, content),
  ];
}

/** `linkedId` is the case that the address names, if any. */
export function checkDrawer(row, column, linkedId) {
  const { check } = row;
  const { grade, counts, found, passed } = cellOf(row, column);
  const linked = found.find(({ id }) => id === linkedId);
  const drawFound = (result) => {
    const drawn = foundCase(result, row, column, result === (linked ?? found[0]));
    drawn.classList.toggle("linked", result === linked && result !== found[0]);
    return drawn;
  };
  const caseLine = (place) => (result) =>
    el(
      "p.passed",
      linkTo(place.column, { case: result.id, check: place.check }, el("code", result.id)),
      el("span.faint", prose(result.about ?? "")),
    );
  const caseList = (words, results, place, isOpen) => {
    const summary = [badge("pass"), el("span", `${words} ${counted(results.length, "case")}`)];
    return results.length > 0 && fold(".case", summary, () => batched(results, caseLine(place)), isOpen);
  };
  const fixed = changesTo(column, row.id).get("fixed") ?? [];
  const gradeChip = ({ grade, cases }) =>
    chip(`${GRADES[grade].word}${cases ? ` in ${counted(cases, "case")}` : ""}`, GRADES[grade].tone);
  const nothingSeen =
    grade === "unrecorded"
      ? "No case broke this check. The report does not say which cases exercised it."
      : "No case gave this check anything to look at.";
  return drawerParts(
    row.id,
    column,
    (counts.length > 0 ? counts : [{ grade }]).map(gradeChip),
    check
      ? facts({ Expects: prose(check.expects), Evidence: prose(check.evidence) })
      : el("p.faint", "This release of Mockvisor has no such check."),
    linkedId && !linked && el("p.faint", "The case ", el("code", linkedId), " has no such finding here."),
    found.length + passed.length === 0 && el("p.faint", nothingSeen),
    batched(found, drawFound, Math.max(100, found.indexOf(linked) + 1)),
    caseList("Fixed since the run before in", fixed, { column: column.earlier, check: row.id }, true),
    caseList("Passes in", passed, { column }, found.length === 0),
  );
}

export function caseDrawer(id, column, rows) {
  const result = column.byId.get(id);
  if (!result) return drawerParts(id, column, chip("not run"), el("p.faint", "This run has no such case."));
  const checkOf = (finding) => rows.find((row) => row.id === finding.check)?.check;
  const faults = result.findings.map((finding) => {
    const fault = findingFault(finding, checkOf(finding)?.fix);
    const link = linkTo(column, { case: id, check: finding.check }, el("code", finding.check));
    return { ...fault, details: { Check: link, ...fault.details } };
  });
  const before = column.earlier?.byId.get(id);
  const passed = result.exercised?.filter((check) => findingsOf(result, check).length === 0) ?? [];
  const more = {
    Skipped: result.verdict === "skip" && prose(`It was not played, since ${skipReason(result)}.`),
    Before: before && hasChanged(column, id) && linkTo(column.earlier, { case: id }, verdictChip(before)),
    Passes: passed.length > 0 && el("code.faint", passed.join(", ")),
  };
  return drawerParts(id, column, verdictChip(result), caseDetails(result, column, faults, more));
}

function foundCase(result, row, column, isOpen) {
  const findings = findingsOf(result, row.id);
  const change = changeIn(column, result.id, row.id);
  const summary = [
    badge(worstGrade(findings)),
    el("code", result.id),
    change && chip(change, "change"),
    el("span.faint", prose(findings[0].message)),
  ];
  const link = (check, content) => linkTo(column, { case: result.id, check }, content);
  const others = [...new Set(result.findings.map(({ check }) => check))].filter((check) => check !== row.id);
  const details = () => {
    const faults = findings.map((finding) => findingFault(finding, row.check?.fix));
    return caseDetails(result, column, faults, {
      Also: others.length > 0 && others.map((check) => [link(check, el("code", check)), " "]),
      Address: link(row.id, "Link to this finding"),
    });
  };
  const drawn = fold(".case", summary, details, isOpen);
  // The click comes before the element opens or closes.
  drawn.firstChild.addEventListener("click", () => amendPlace({ case: drawn.open ? "" : result.id }));
  return drawn;
}

/** `more` has further facts, to stand under those of the case. */
function caseDetails(result, column, faults, more) {
  const { about, rerun, stderr, explored, exchanges = [], reported = [] } = result;
  const inReport = faults.filter(({ path }) => IN_REPORT.test(path));
  const faultsOn = ({ number }) =>
    faults.filter((fault) => fault.request === number && !inReport.includes(fault));
  const placed = exchanges.flatMap(faultsOn);
  const turns = { turns: reported };
  const apart = (fault) =>
    inReport.includes(fault)
      ? faultPanel(fault, turns, fault.path.replace(IN_REPORT, ""))
      : faultPanel(fault);
  const card = cardDrawer(result, faultsOn);
  const kind = Object.hasOwn(VARIATION_KINDS, explored?.kind) && explored.kind;
  return [
    facts({
      [kind ? "Varied" : "About"]: about && prose(about),
      Kind: kind && [chip(kind), " ", VARIATION_KINDS[kind]],
      Rerun: rerun && copyable(rerun),
      ...more,
    }),
    faults
      .filter((fault) => !placed.includes(fault))
      .map((fault) => el(`div.exchange.${fault.tone}`, apart(fault))),
    explored?.kind === "clean" && el("div.beside", el("div", runEnding("What it printed", explored))),
    outputsSideBySide(result, column),
    exchangesSideBySide(result, column, card) ??
      cardsAround(exchanges, card, (exchange) => faultsOn(exchange).length > 0),
    reported.length > 0 &&
      fold(".data", "What the client gave its caller", () => jsonTree(turns, { opens: 2 })),
    stderr &&
      fold(".data", "The adapter's stderr", () => el("pre", clamped(stderr, 20_000)), placed.length === 0),
  ];
}
