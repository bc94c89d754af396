// JSON as a tree that opens on demand, and can start opened down to one marked place.

import { batched, clamped, el, fold, reveal } from "./dom.js";
import { counted, excerpt, isBranch } from "./values.js";

const TREE_STRING = 160;
const SIBLINGS_BEFORE_MARK = 12;

/** `path` is the place to mark, as in `messages.1.content.2`. `opens` is how many levels start open. */
export function jsonTree(value, { path = "", opens = 0 } = {}) {
  const trail = path ? locate(value, path) : null;
  return el("div.tree", isBranch(value) ? branches(value, trail, opens) : leaf(value));
}

/** The keys that lead to the place, and what is left of the path if the place does not exist. */
function locate(root, path) {
  const steps = path.split(".");
  const keys = [];
  let node = root;
  for (const [index, step] of steps.entries()) {
    const isLast = index === steps.length - 1;
    if (!isBranch(node)) break;
    const exists = Object.hasOwn(node, step);
    // The API's paths name the variant of a union, as in `tools.0.custom.name`.
    const isVariant = step === (node.type ?? "custom") && !(exists && (isLast || isBranch(node[step])));
    if (isVariant) continue;
    if (!exists) return { keys, missing: steps.slice(index).join(".") };
    keys.push(step);
    node = node[step];
  }
  return { keys };
}

function branches(value, trail, opens) {
  const entries = Object.entries(value);
  const [next, ...keys] = trail?.keys ?? [];
  const draw = ([key, child]) => branch(key, child, key === next ? { ...trail, keys } : null, opens);
  const marked = entries.findIndex(([key]) => key === next);
  const skipped = Math.max(0, marked - SIBLINGS_BEFORE_MARK);
  return [
    skipped > 0 && reveal(`Show ${skipped} earlier`, () => batched(entries.slice(0, skipped), draw)),
    batched(entries.slice(skipped), draw, 40),
    trail?.missing &&
      next === undefined &&
      el("div.line.marked", el("span.key", trail.missing), el("em", "is missing")),
  ];
}

function branch(key, value, trail, opens) {
  const isMarked = trail?.keys.length === 0 && !trail.missing;
  const mark = isMarked ? ".marked" : "";
  const name = el("span.key", key);
  if (!isBranch(value) || (Object.keys(value).length === 0 && !trail?.missing)) {
    return el(`div.line${mark}`, name, leaf(value));
  }
  const inside = () => branches(value, trail, opens - 1);
  return fold(mark, [name, el("span.preview", preview(value))], inside, Boolean(trail) || opens > 0);
}

function leaf(value) {
  const text = JSON.stringify(value) ?? "null";
  return el(`span.value.${typeof value === "string" ? "string" : ""}`, clamped(text, TREE_STRING));
}

function preview(value) {
  if (Array.isArray(value)) {
    const kinds = value.slice(0, 6).map((item) => item?.role ?? item?.name ?? item?.type);
    const named = kinds.every((kind) => typeof kind === "string") && kinds.length > 0;
    return named ? `[${kinds.join(", ")}${value.length > 6 ? ", …" : ""}]` : counted(value.length, "item");
  }
  const short = (child) => {
    if (Array.isArray(child)) return preview(child);
    return isBranch(child) ? "{…}" : excerpt(JSON.stringify(child), 44);
  };
  const entries = Object.entries(value).slice(0, 5);
  return `{${entries.map(([key, child]) => `${key}: ${short(child)}`).join(", ")}}`;
}
