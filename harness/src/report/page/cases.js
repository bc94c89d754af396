// What a cell opens: the check, the cases behind its grade, and each one's exchanges with the fault marked.

import { batched, chip, clamped, el, facts, fold, prose } from "../../../../server/src/pages/view/dom.js";
import { isMessages } from "../../../../server/src/pages/view/history.js";
import { faultPanel } from "../../../../server/src/pages/view/request.js";
import { adviceIn, exchangeCard } from "../../../../server/src/pages/view/transcript.js";
import { jsonTree } from "../../../../server/src/pages/view/tree.js";
import { counted } from "../../../../server/src/pages/view/values.js";
import { badge, clientName, GRADES, isFinding } from "./grades.js";

const IN_REPORT = /^report\./;

export function cellDetails(row, cell, report) {
  const { check } = row;
  const found = cell.cases.filter(([, grade]) => isFinding(grade));
  const passed = cell.cases.filter(([, grade]) => !isFinding(grade)).map(([index]) => report.cases[index]);
  const drawFound = (entry) => foundCase(report.cases[entry[0]], entry[1], row, entry === found[0]);
  const drawPassed = ({ id, about }) => el("p.passed", el("code", id), el("span.faint", prose(about ?? "")));
  const passes = [badge("pass"), el("span", `Passes in ${counted(passed.length, "case")}`)];
  return [
    el(
      "header",
      badge(cell.grade),
      el("h2", { id: "opened" }, el("code", row.id), el("span.faint", ` ${clientName(report.client)}`)),
      chip(GRADES[cell.grade].word, GRADES[cell.grade].tone),
      el("form", { method: "dialog" }, el("button.button", "Close")),
    ),
    el(
      "div.cases",
      { tabindex: -1, autofocus: "" },
      check
        ? facts({ Expects: prose(check.expects), Evidence: prose(check.evidence) })
        : el("p.faint", "This release of Mockvisor has no such check."),
      cell.cases.length === 0 &&
        el("p.faint", "The report names no case that gave this check anything to look at."),
      batched(found, drawFound),
      passed.length > 0 && fold(".case", passes, () => batched(passed, drawPassed), found.length === 0),
    ),
  ];
}

function foundCase(result, grade, row, isOpen) {
  const findings = result.findings.filter(({ check }) => check === row.id);
  const summary = [badge(grade), el("code", result.id), el("span.faint", prose(findings[0].message))];
  const faults = () => findings.map((finding) => findingFault(finding, row.check));
  return fold(".case", summary, () => caseDetails(result, row.id, faults()), isOpen);
}

function findingFault({ level, known, message, request, path, expected, actual, rule }, check) {
  const details = {
    Expected: expected && el("code.words", expected),
    Actual: actual && el("code.words", actual),
    Rule: rule && el("code", rule),
    Fix: check && prose(check.fix),
  };
  const [headline, ...rest] = message.split("\n");
  return {
    title: [prose(headline), " ", chip(known ? `${level}, known` : level)],
    tone: level === "must" ? "bad" : "warn",
    message: rest.length > 0 && el("code.verbatim", clamped(rest.join("\n"), 5000)),
    request,
    path,
    details,
  };
}

function caseDetails({ about, rerun, stderr, findings, exchanges = [], reported = [] }, checkId, faults) {
  const inReport = faults.filter(({ path }) => IN_REPORT.test(path));
  const faultsOn = ({ number }) =>
    faults.filter((fault) => fault.request === number && !inReport.includes(fault));
  const placed = exchanges.flatMap(faultsOn);
  const others = findings
    .filter(({ check }) => check !== checkId)
    .map(({ check }) => [el("code", check), " "]);
  const turns = { turns: reported };
  const apart = (fault) =>
    inReport.includes(fault)
      ? faultPanel(fault, turns, fault.path.replace(IN_REPORT, ""))
      : faultPanel(fault);
  return [
    facts({
      About: about && prose(about),
      Rerun: rerun && el("code.rerun", rerun),
      Also: others.length && others,
    }),
    faults
      .filter((fault) => !placed.includes(fault))
      .map((fault) => el(`div.exchange.${fault.tone}`, apart(fault))),
    exchangeCards(exchanges, faultsOn),
    reported.length > 0 &&
      fold(".data", "What the client gave its caller", () => jsonTree(turns, { opens: 2 })),
    stderr &&
      fold(".data", "The adapter's stderr", () => el("pre", clamped(stderr, 20_000)), placed.length === 0),
  ];
}

/** The exchange at fault comes in sight at once. Those around it are a click away. */
function exchangeCards(exchanges, faultsOn) {
  const advice = adviceIn(exchanges);
  const card = (exchange) => {
    const previous = exchanges.findLast((other) => other.number < exchange.number && isMessages(other));
    return exchangeCard(exchange, { previous, advice, findings: faultsOn(exchange) });
  };
  const first = exchanges.findIndex((exchange) => faultsOn(exchange).length > 0);
  if (first < 0) return batched(exchanges, card, 20);
  const last = exchanges.findLastIndex((exchange) => faultsOn(exchange).length > 0);
  const folded = (some, noun) =>
    some.length > 0 && fold(".data", counted(some.length, noun), () => batched(some, card, 20));
  return [
    folded(exchanges.slice(0, first), "earlier request"),
    batched(exchanges.slice(first, last + 1), card, 20),
    folded(exchanges.slice(last + 1), "later request"),
  ];
}
