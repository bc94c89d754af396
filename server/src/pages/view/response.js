// The response's half of an exchange: its blocks in order, with the waits and the cut among them.

import { blockStep, step } from "./blocks.js";
import { batched, chip, clamped, el, fold } from "./dom.js";
import { jsonTree } from "./tree.js";
import { asList, asText, counted, duration, excerpt, parsed } from "./values.js";

const PING_INTERVAL_MS = 30_000;
const MOST_PING_MARKS = 60;

const CUT_WAYS = {
  close: "The response ended too early",
  reset: "The connection was reset",
  error: "An error took over",
  hang: "The connection went silent",
};
const CUT_PLACES = {
  first_event: "before the first event",
  start: "just after the block above began",
  middle: "halfway through the block above",
  mid_event: "in the middle of an event",
  delta_change: "between two kinds of delta in the block above",
  before_stop: "before the block above was closed",
  wait: "between the call and its result",
  end: "at this point",
  after_delta: "just before message_stop",
};

export function responseSteps({ response, hangup }, served) {
  const { content, incomplete_content } = response.body;
  const blocks = content.concat(incomplete_content ?? []);
  const waits = new Map(asList(response.waits).map((wait) => [wait.before_block, wait]));
  const ending = hangup ? hangupEnding(response, hangup, waits) : cutEnding(response, blocks.length);
  const draw = (index) => {
    const block = blocks[index];
    const isUnsent = index >= ending.sent;
    const wait = waits.has(index) && waitStep(waits.get(index), block);
    const drawn = block !== undefined && blockStep(block, "assistant", served);
    if (drawn && index >= content.length) drawn.lastChild.append(chip("incomplete_content", "warn"));
    if (drawn && isUnsent) {
      drawn.classList.add("unsent");
      drawn.lastChild.prepend(chip("never sent"));
    }
    return [index < ending.waited && wait, index === ending.sent && ending.step, drawn];
  };
  // One more than the blocks, for a wait or a cut after the last.
  return batched([...blocks.keys(), blocks.length], draw, Math.max(200, ending.step ? ending.sent + 1 : 0));
}

/** How many blocks were begun (`sent`), how many waits (`waited`), and the `step` that tells why no more. */
function cutEnding(response, total) {
  const sent = blocksBeforeCut(response, total);
  const reachesEnd = !response.cut || response.stream === undefined || response.cut.at === "after_delta";
  return { sent, waited: reachesEnd ? total + 1 : sent, step: response.cut && cutStep(response) };
}

/** The same, from the part of the stream that had been written when the client went. */
function hangupEnding({ stream }, hangup, waits) {
  const events = eventTexts(stream ?? "")
    .slice(0, hangup.events)
    .map(parsed);
  const count = (type) => events.filter((event) => event?.type === type).length;
  const sent = count("content_block_start");
  const isInside = sent > count("content_block_stop");
  const deltas = events.filter((event) => event?.index === sent - 1).map(({ delta }) => delta);
  const text = deltas.map((delta) => delta?.text ?? delta?.thinking ?? delta?.partial_json ?? "").join("");
  const lastWords = `${text.length > 80 ? "…" : ""}${text.slice(-80).toWellFormed()}`;

  let place = "at this point";
  if (events.length === 0)
    place = stream === undefined ? "before it had the response" : "before the first event";
  else if (isInside) place = ["inside the block above", text && [", after ", el("q", el("bdi", lastWords))]];
  else if (waits.has(sent)) place = "during this wait";
  const said = el("p", "The client hung up ", place, ".");
  return { sent, waited: isInside ? sent : sent + 1, step: step("cut", "client left", said) };
}

function eventTexts(stream) {
  const lines = stream.split("\n").filter((line) => line.startsWith("data:"));
  return lines.map((line) => line.slice("data:".length));
}

function blocksBeforeCut({ cut, stream }, total) {
  if (!cut || stream === undefined) return total;
  if (cut.at === "first_event") return 0;
  if (cut.block === null) return cut.at === "after_delta" ? total : 0;
  return cut.at === "wait" ? cut.block : cut.block + 1;
}

function cutStep({ cut, stream }) {
  const place = stream === undefined ? "before the body was whole" : (CUT_PLACES[cut.at] ?? cut.at);
  return step("cut", "cut", el("p", `${CUT_WAYS[cut.how] ?? cut.how} ${place}, as scripted.`));
}

function waitStep({ ms, pings }, next) {
  const stride = Math.ceil(pings / MOST_PING_MARKS);
  const marks = [];
  for (let ping = stride; ping > 0 && ping <= pings; ping += stride) {
    const mark = el("i.ping", { title: `Ping at ${duration(ping * PING_INTERVAL_MS)}` });
    mark.style.left = `${(100 * ping * PING_INTERVAL_MS) / ms}%`;
    marks.push(mark);
  }
  const caption = [el("b", duration(ms)), ` · ${pings ? counted(pings, "ping") : "no pings"}`];
  const kind = next?.type === "advisor_tool_result" ? "advisor" : "aside";
  return step(`wait.${kind}`, "wait", el("div.track", marks), el("span", caption));
}

export function refusalStep({ stop_reason, stop_details }) {
  const { category, explanation } = stop_details ?? {};
  const why = [category && [" ", chip(asText(category), "bad")], explanation && [" ", asText(explanation)]];
  return stop_reason === "refusal" && step("cut", "refusal", el("p.words", "The model refused.", why));
}

export function errorStep({ response }) {
  const { type, message } = response.body?.error ?? {};
  const delay = response.headers["retry-after"];
  const chips = [chip(asText(type), "bad"), " ", delay && chip(`retry after ${delay} s`)];
  return step("cut", "error", el("p.words", chips, " ", clamped(asText(message))));
}

/** Adds to a list the events of a session's stream that it lacks, since such a stream grows. */
export function appendEvents(list, { response }) {
  const events = eventTexts(response.stream).slice(list.childElementCount).map(parsed);
  for (const event of events) list.append(eventStep(event, response.advice));
  return list;
}

export function eventStep(event, advice = {}) {
  const type = asText(event?.type);
  const opened = Object.hasOwn(advice, asText(event?.id)) && advice[event.id];
  const parts = asList(event?.content);
  const text = opened || parts.map((part) => asText(part?.text)).join("");
  const kind = { user: "user", agent: "executor" }[type.split(".")[0]];
  return step(
    opened ? "advisor" : typeof kind === "string" ? kind : "aside",
    opened ? "advice" : "event",
    fold(".data", el("code", excerpt(type, 80)), () => jsonTree(event)),
    text && el(opened ? "p.words.advice" : "p.words", clamped(text)),
    parts.some((part) => part?.type === "redacted") && chip("redacted", "advisor"),
  );
}
