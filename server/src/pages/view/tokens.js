// A response's usage: a row for each iteration of the executor or the advisor.

import { el } from "./dom.js";
import { asList, asText, digits } from "./values.js";

const TOKEN_KINDS = [
  ["input_tokens", "input", "Input"],
  ["cache_read_input_tokens", "read", "Cache read"],
  ["cache_creation_input_tokens", "written", "Cache written"],
  ["output_tokens", "output", "Output"],
];

export function tokenTable({ usage, model }) {
  const iterations = asList(usage.iterations).length > 0 ? usage.iterations : [usage];
  const most = iterations.reduce((most, iteration) => Math.max(most, tokenTotal(iteration)), 1);
  const headings = TOKEN_KINDS.map(([, kind, title]) => el("th.count", el(`i.swatch.${kind}`), title));
  const table = el(
    "table.tokens",
    el("thead", el("tr", el("th", "Tokens"), el("th.share", { "aria-label": "Share" }), headings)),
    el(
      "tbody",
      iterations.map((iteration) => tokenRow(iteration, model, most)),
    ),
  );
  return el("div.scrolls", table);
}

function tokenCount(iteration, key) {
  return Number(asText(iteration?.[key])) || 0;
}

function tokenTotal(iteration) {
  return TOKEN_KINDS.reduce((sum, [key]) => sum + tokenCount(iteration, key), 0);
}

function tokenRow(iteration, model, most) {
  const who = iteration.type === "advisor_message" ? "advisor" : "executor";
  const counts = TOKEN_KINDS.map(([key, kind]) => [kind, tokenCount(iteration, key)]);
  const segment = ([kind, count]) => {
    const bar = el(`i.swatch.${kind}`);
    bar.style.width = `${(100 * count) / most}%`;
    return count > 0 && bar;
  };
  return el(
    `tr.${who}`,
    el("th", { scope: "row" }, el("b", who), " ", asText(iteration.model ?? model)),
    el("td.share", el("div.bar", counts.map(segment))),
    counts.map(([, count]) => el(`td.count.${count ? "" : "faint"}`, digits(count))),
  );
}
