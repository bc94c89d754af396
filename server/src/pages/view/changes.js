// How a request's history differs from the exchange before it.

import { el, facts } from "./dom.js";
import {
  isAnswered,
  isSummaryRequest,
  opensWithQuote,
  quotableLine,
  sentBlocks,
  servedBlocks,
} from "./history.js";
import { asText, counted, excerpt, isBranch } from "./values.js";

const MOST_CHANGES = 5;
/** How much of a changed value is shown before the first character that differs. */
const CHANGE_CONTEXT = 40;
/** How many missing blocks in a row are looked at for the one that a block was made from. */
const MOST_SKIPPED = 20;

/**
 * Divides a request's blocks into `kept`, `changed` and `added`, and lists those that are `lost` or `summarized`.
 * Each changed one has `changes`, as `differences` gives them, and `isMoved`.
 */
export function compareHistory(exchange, previous, served) {
  const before = previous ? sentBlocks(previous) : [];
  const earlier = previous ? [...before, ...servedBlocks(previous)] : [];
  // Nobody is expected to send back a reply that broke off.
  const owed = previous && isAnswered(previous) ? earlier.length : before.length;
  const sent = sentBlocks(exchange);
  const isCompacted =
    sent[0]?.key !== before[0]?.key &&
    (sent.some(({ isSummary }) => isSummary) || (previous && opensWithQuote(sent, quotableLine(previous))));
  // Beside a summary, a missing block has not been rewritten as another.
  const origins = align(sent, earlier, isCompacted ? 0 : owed);

  const groups = { kept: [], changed: [], added: [] };
  let latestId = -1;
  for (const [at, one] of sent.entries()) {
    const origin = origins[at];
    const isNew = origin === undefined;
    let changes = [];
    if (isNew) changes = served.changesTo(one, exchange.number);
    else if (origin < owed) changes = differences(earlier[origin].block, one.block);
    const isMoved = one.hasId && origin < latestId;
    if (one.hasId && origin > latestId) latestId = origin;

    if (changes.length > 0 || isMoved) groups.changed.push({ ...one, changes, isMoved });
    else groups[isNew ? "added" : "kept"].push(one);
  }
  const found = new Set(origins);
  const isEmpty = ({ block }) => block?.type === "text" && !asText(block.text).trim();
  const missing = earlier.filter((one, at) => at < owed && !found.has(at) && !isEmpty(one));
  if (isCompacted) return { ...groups, lost: [], summarized: missing };
  return { ...groups, lost: isSummaryRequest(exchange) ? [] : missing, summarized: [] };
}

/** For each sent block, its place among the earlier ones, if it has one. */
function align(sent, earlier, owed) {
  const origins = sent.map(({ key }, at) => (earlier[at]?.key === key ? at : undefined));
  const free = [...earlier.keys()].filter((at) => origins[at] !== at);
  const freeByKey = Map.groupBy(free.toReversed(), (at) => earlier[at].key);
  for (const [at, { key }] of sent.entries()) origins[at] ??= freeByKey.get(key)?.pop();

  // A block that stands where one of its kind is missing is that block, rewritten.
  const taken = new Set(origins);
  let next = 0;
  for (const [at, { role, block }] of sent.entries()) {
    for (let gap = next; origins[at] === undefined && gap < owed && !taken.has(gap); gap++) {
      if (earlier[gap].role !== role || gap - next > MOST_SKIPPED) break;
      if (earlier[gap].block?.type === block?.type) origins[at] = gap;
    }
    if (origins[at] === undefined) continue;
    taken.add(origins[at]);
    next = origins[at] + 1;
  }
  return origins;
}

/**
 * The places at which two blocks differ, each as `{ path, was, now }`. Cache marks and nulls count
 * only inside a tool's input, since clients add and drop them freely.
 */
export function differences(was, now, path = []) {
  const isInput = path[0] === "input";
  if (path.length === 1 && path[0] === "content" && Array.isArray(was) !== Array.isArray(now)) {
    const asParts = (content) => (typeof content === "string" ? [{ type: "text", text: content }] : content);
    [was, now] = [asParts(was), asParts(now)];
  }
  if (!isBranch(was) || !isBranch(now) || Array.isArray(was) !== Array.isArray(now)) {
    const written = (value) => JSON.stringify(isInput ? value : (value ?? null));
    return was === now || written(was) === written(now) ? [] : [{ path: path.join("."), was, now }];
  }
  const own = (value, key) => (Object.hasOwn(value, key) ? value[key] : undefined);
  const keys = [...new Set([...Object.keys(was), ...Object.keys(now)])];
  return keys
    .filter((key) => isInput || key !== "cache_control")
    .flatMap((key) => differences(own(was, key), own(now, key), [...path, key]));
}

export function changeNotes({ changes, isMoved, path }) {
  const rest = changes.length - MOST_CHANGES;
  return el(
    "div.changes",
    isMoved && el("p", el("b", "Sent back out of order"), " at ", el("code", path)),
    changes.slice(0, MOST_CHANGES).map(changeNote),
    rest > 0 && el("p.faint", `and ${counted(rest, "more change")}`),
  );
}

export function changeNote({ path, was, now }) {
  const [before, after] = [was, now].map((value) => JSON.stringify(value) ?? "");
  let same = 0;
  while (same < before.length && before[same] === after[same]) same++;
  const from = Math.max(0, same - CHANGE_CONTEXT);
  const shown = (text) =>
    text
      ? el("code.words", from > 0 && "…", excerpt(text.slice(from).toWellFormed(), 4 * CHANGE_CONTEXT))
      : el("span.faint", "nothing");
  return [
    el("p", el("b", "Changed"), path && [" at ", el("code", path)]),
    facts({ Was: shown(before), Now: shown(after) }),
  ];
}
