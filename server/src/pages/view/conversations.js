// Sorts a sandbox's exchanges into conversations. The API has no such id, so the history has to tell.

import {
  bodyOf,
  isAnswered,
  isMessages,
  isSummaryRequest,
  isThreadFragment,
  opensWithQuote,
  quotableLine,
  routeOf,
  sentBlocks,
  servedBlocks,
} from "./history.js";
import { Served } from "./served.js";
import { systemText } from "./settings.js";
import { asText, excerpt, fingerprint } from "./values.js";

const ROUTE_TITLES = [
  [/^\/messages\/batches/, "Message batches"],
  [/^\/messages\/count_tokens/, "Token counts"],
  [/^\/models/, "Models"],
  [/^\/files/, "Files"],
  [/^\/(agents|environments|sessions)/, "Agents and environments"],
];

/** How surely a request goes on from a conversation's latest exchange. */
const FIT = { none: 0, sameWords: 1, echoesAnId: 2, exact: 3 };

export class Conversations {
  /** Oldest first. Each is `{ title, exchanges }`. */
  all = [];
  /** The one that was last added to. */
  latest;
  served = new Served();
  /** Where each conversation of messages has got to. The one that was last added to comes last. */
  #tips = new Map();

  /** Returns the conversation that the exchange joined. */
  add(exchange) {
    this.latest = isMessages(exchange) ? this.#placeMessage(exchange) : this.#placeOther(exchange);
    this.latest.exchanges.push(exchange);
    this.served.add(exchange);
    return this.latest;
  }

  /** Lets go of what the server has let go of, but for the conversation being read. */
  forget(dropped, spared) {
    for (const one of this.all) {
      if (one !== spared) one.exchanges = one.exchanges.filter(({ number }) => number > dropped);
      if (one.exchanges.length === 0) this.#tips.delete(one);
    }
    this.all = this.all.filter(({ exchanges }) => exchanges.length > 0);
  }

  #start(title) {
    const conversation = { title, exchanges: [] };
    this.all.push(conversation);
    return conversation;
  }

  #placeOther(exchange) {
    const route = routeOf(exchange);
    const session =
      route === "/sessions" ? exchange.response.body?.id : route.match(/^\/sessions\/([^/]+)/)?.[1];
    const known = ROUTE_TITLES.find(([pattern]) => pattern.test(route))?.[1];
    const title = session ? `Session ${session}` : (known ?? "Other requests");
    return this.all.find((one) => one.title === title && !this.#tips.has(one)) ?? this.#start(title);
  }

  /** The conversation that a request for a message goes on with, if any. */
  continuedBy(exchange, request = outline(exchange)) {
    const previousId = exchange.request.body?.thread?.previous_message_id;
    const sent = sentBlocks(exchange);
    let best = { score: 0 };
    for (const [conversation, tip] of this.#tips) {
      const isNamed =
        previousId && conversation.exchanges.some(({ response }) => response.body?.id === previousId);
      if (isNamed) return conversation;
      const score = scoreOf(request, tip, sent);
      if (score > 0 && score >= best.score) best = { score, conversation };
    }
    return best.conversation;
  }

  #placeMessage(exchange) {
    const request = outline(exchange);
    const conversation = this.continuedBy(exchange, request) ?? this.#start(titleOf(exchange));
    const earlier = this.#tips.get(conversation);
    const reply = servedBlocks(exchange).map(markOf);
    // Such a request may hold only a part of the history, so the next one goes on from the one before it.
    const isAside = earlier && (isThreadFragment(exchange) || isSummaryRequest(exchange));
    const tip = isAside ? earlier : { ...request, exchange, reply, quote: quotableLine(exchange) };
    tip.summary = reply.findLast(({ isSummary }) => isSummary) ?? earlier?.summary;
    this.#tips.delete(conversation);
    this.#tips.set(conversation, tip);
    return conversation;
  }
}

/** A block in a form that is quick to compare. */
function markOf({ role, hasId, isSummary, key }) {
  return { isReply: role === "assistant", hasId, isSummary, print: fingerprint(key) };
}

function outline(exchange) {
  const body = bodyOf(exchange);
  const marks = sentBlocks(exchange).map(markOf);
  return {
    marks,
    asksForSummary: isSummaryRequest(exchange),
    prints: new Set(marks.map(({ print }) => print)),
    system: fingerprint(systemText(body)),
    model: asText(body?.model),
  };
}

/**
 * The fake is deterministic, so twins get the same blocks. Of those that fit as surely, the one that
 * shares the most wins, and then the one with the same system prompt and model.
 */
function scoreOf(request, tip, sent) {
  const fit = Math.max(fitOf(request, tip), fitAcrossSummary(request, tip, sent));
  if (fit === FIT.none) return 0;
  const held = [...tip.marks, ...tip.reply].filter(({ print }) => request.prints.has(print)).length;
  const shared = held / Math.max(1, request.marks.length + tip.marks.length + tip.reply.length - held);
  const settings = Number(request.system === tip.system) + Number(request.model === tip.model);
  return fit + shared / 2 + settings / 1e9;
}

function fitOf(request, tip) {
  // Every history would hold that of a request with no messages.
  if (tip.marks.every(({ isReply, isSummary }) => isReply && !isSummary)) return FIT.none;
  // After a thread that was never seen here, the client sends the whole history.
  if (isThreadFragment(tip.exchange) && tip.marks.every(({ print }) => request.prints.has(print)))
    return FIT.sameWords;
  const holds = (marks, from) => marks.every(({ print }, at) => print === request.marks[from + at]?.print);
  const isOwed = isAnswered(tip.exchange);
  const isSameAgent = request.system === tip.system;
  if (holds(tip.marks, 0)) {
    const isRetry = !isOwed && isSameAgent;
    const goesOn = request.marks.length > tip.marks.length && holds(tip.reply, tip.marks.length);
    if (isRetry || (isOwed && goesOn)) return FIT.exact;
    // A client that asks for a summary in its own words may first take the last reply out.
    if (request.marks.length > tip.marks.length && tip.marks.some(({ hasId }) => hasId)) return FIT.sameWords;
  }
  // A client may trim its history, or mangle a reply. A script may say the same words in every
  // conversation, so only an id is a sign by itself.
  if (tip.reply.some(({ hasId, print }) => hasId && request.prints.has(print))) return FIT.echoesAnId;
  return isSameAgent && repeatsUser(request, tip, isOwed) ? FIT.sameWords : FIT.none;
}

/** A summary takes the place of the history, so little else is left to go by. */
function fitAcrossSummary(request, tip, sent) {
  if (request.asksForSummary) {
    const history = [...tip.marks, ...tip.reply];
    const isPart = request.marks.every(({ print }, at) => print === history[at]?.print);
    return isPart ? FIT.echoesAnId : FIT.none;
  }
  const hasNewStart = request.marks[0]?.print !== tip.marks[0]?.print;
  if (hasNewStart && tip.summary && request.prints.has(tip.summary.print)) return FIT.echoesAnId;
  const isShorter = request.marks.length < tip.marks.length;
  return hasNewStart && isShorter && opensWithQuote(sent, tip.quote) ? FIT.sameWords : FIT.none;
}

/** Whether the request has the user's side of the tip, and then something in place of the reply. */
function repeatsUser(request, tip, isOwed) {
  let at = 0;
  for (const { isReply, print } of tip.marks) {
    if (isReply) continue;
    while (request.marks[at]?.isReply) at++;
    if (request.marks[at++]?.print !== print) return false;
  }
  return !isOwed || (request.marks[at]?.isReply === true && request.marks.length > tip.marks.length);
}

export function titleOf(exchange) {
  const first = sentBlocks(exchange).find(({ role, block }) => role === "user" && block?.type === "text");
  return excerpt(asText(first?.block.text).trim(), 140) || "No user text";
}
