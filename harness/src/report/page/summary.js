// The verdict on the whole report, and the cases that were skipped.

import { addressOf } from "../../../../server/src/pages/view/address.js";
import { el, fold, prose } from "../../../../server/src/pages/view/dom.js";
import { counted, digits } from "../../../../server/src/pages/view/values.js";
import { columnTitle } from "./columns.js";
import { hasFailed, skipReason } from "./grades.js";

export function verdictBanner(columns) {
  const cases = columns.flatMap((column) => column.cases);
  const played = cases.filter(({ verdict }) => verdict !== "skip");
  const failed = played.filter(hasFailed).length;
  const warned = played.filter(({ verdict }) => verdict === "warn").length;
  const ofAll = `of ${counted(played.length, "case")}`;

  let [tone, headline] = [
    "good",
    played.length === 1 ? "The case passed" : `All ${digits(played.length)} cases passed`,
  ];
  if (played.length === 0) [tone, headline] = ["warn", "No case was played"];
  else if (failed > 0) [tone, headline] = ["bad", `${digits(failed)} ${ofAll} failed`];
  else if (warned > 0) [tone, headline] = ["warn", `None ${ofAll} failed`];
  return el(
    `section.verdict.${tone}`,
    el("h2", headline, columns.length > 1 && `, over ${counted(columns.length, "report")}`),
    warned > 0 && el("p", `${counted(warned, "case")} had only warnings or known failures.`),
    skipList(columns, cases.length - played.length),
  );
}

function skipList(columns, count) {
  const reasonLine = (column, [reason, cases]) => {
    const link = ({ id }) => el("a", { href: addressOf({ client: column.name, case: id }) }, el("code", id));
    const heading = [el("b", columnTitle(column)), ` skipped ${counted(cases.length, "case")}, since `];
    return el(
      "p.skipped",
      heading,
      prose(reason),
      ": ",
      cases.map((one) => [link(one), " "]),
    );
  };
  const linesOf = (column) => {
    const skipped = column.cases.filter(({ verdict }) => verdict === "skip");
    return [...Map.groupBy(skipped, skipReason)].map((entry) => reasonLine(column, entry));
  };
  const all = columns.flatMap(({ cases }) => cases).filter(({ verdict }) => verdict === "skip");
  const features = [...new Set(all.map(({ lacks }) => lacks))].filter(Boolean);
  const summary = [
    `${counted(count, "case")} skipped`,
    features.length > 0 && `, for lack of ${features.join(", ")}`,
  ];
  return count > 0 && fold(".data", summary, () => columns.map(linesOf));
}
