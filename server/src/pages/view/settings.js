// A request's settings, and how they differ from those of the request before it.

import { step } from "./blocks.js";
import { changeNote } from "./changes.js";
import { chip, clamped, el, fold } from "./dom.js";
import { bodyOf } from "./history.js";
import { asList, asText, counted, excerpt } from "./values.js";

/** Besides the system prompt and the tools, these are marked when they change within a conversation. */
const WATCHED_SETTINGS = ["model", "thinking", "output_config", "context_management"];

/** The settings that say most about a request, as chips. */
export function settingChips(exchange) {
  const body = bodyOf(exchange);
  const tools = asList(body?.tools);
  const advisor = tools.find(isAdvisorTool);
  const others = tools.length - (advisor ? 1 : 0);
  return [
    body?.model && chip(excerpt(asText(body.model), 40), "executor"),
    advisor && chip(`advisor ${excerpt(asText(advisor.model), 40)}`, "advisor"),
    others > 0 && chip(counted(others, "tool")),
    body?.stream === true && chip("streamed"),
    (exchange.request.expanded || body?.thread) && chip("thread"),
    body?.compaction && chip("asks for a summary"),
  ];
}

export function isAdvisorTool(tool) {
  return asText(tool?.type).startsWith("advisor_");
}

/** The system prompt's text, however it is divided into blocks and marked for the cache. */
export function systemText(body) {
  const system = body?.system ?? "";
  return Array.isArray(system) ? system.map((block) => asText(block?.text)).join("\n") : asText(system);
}

export function settingSteps(exchange, previous) {
  const [body, before] = [bodyOf(exchange), previous && bodyOf(previous)];
  const system = systemText(body);
  if (!previous) return system && step("aside", "system", systemWords(system));
  const toolNames = ({ tools }) => new Set(asList(tools).map((tool) => asText(tool?.name ?? tool?.type)));
  const [tools, toolsBefore] = [toolNames(body ?? {}), toolNames(before ?? {})];
  const toolNote = (words, names) =>
    names.size > 0 && el("p", el("b", words), " ", el("code", excerpt([...names].join(", "), 300)));
  const changed = WATCHED_SETTINGS.filter(
    (key) => asText(body?.[key] ?? null) !== asText(before?.[key] ?? null),
  );
  const notes = [
    toolNote("Tools dropped", toolsBefore.difference(tools)),
    toolNote("Tools added", tools.difference(toolsBefore)),
    ...changed.map((path) => changeNote({ path, was: before?.[path], now: body?.[path] })),
  ].filter(Boolean);
  return [
    systemChange(systemText(before), system),
    notes.length > 0 && step("aside.changed", "settings", el("div.changes", notes)),
  ];
}

function systemChange(was, now) {
  if (was === now) return undefined;
  const note = now
    ? changeNote({ was: was || undefined, now })
    : [el("p", el("b", "Changed"), ": the system prompt was dropped. It was:"), systemWords(was)];
  return step("aside.changed", "system", now && systemWords(now), el("div.changes", note));
}

function systemWords(text) {
  const whole = () => el("p.words", clamped(text, 20_000));
  return text.length > 120 ? fold(".data", excerpt(text, 100), whole) : whole();
}
