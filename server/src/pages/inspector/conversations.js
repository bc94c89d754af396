// Sorts a sandbox's exchanges into conversations. The API has no such id, so the history has to tell.

import { isAnswered, isMessages, routeOf, sentBlocks, servedBlocks } from "../view/history.js";
import { asText, excerpt } from "../view/values.js";

/** How many conversations that were served the very same block are told apart. */
const MOST_TWINS = 64;

const ROUTE_TITLES = [
  [/^\/messages\/batches/, "Message batches"],
  [/^\/messages\/count_tokens/, "Token counts"],
  [/^\/models/, "Models"],
  [/^\/(agents|environments|sessions)/, "Agents and environments"],
];

export class Conversations {
  /** Oldest first. */
  all = [];
  /** The latest conversation with each opening message, or on each other route. */
  #byOpening = new Map();
  /** The conversations that were served each block. */
  #byServed = new Map();

  /** Returns the conversation that the exchange joined. */
  add(exchange) {
    const conversation = isMessages(exchange) ? this.#placeMessage(exchange) : this.#placeOther(exchange);
    conversation.exchanges.push(exchange);
    if (exchange.rule) conversation.problems.add(exchange.rule);
    else if (exchange.response.cut) conversation.problems.add("cut");
    else if (exchange.response.status >= 400) conversation.problems.add(String(exchange.response.status));
    for (const id of Object.keys(exchange.response.advice ?? {})) conversation.consultations.add(id);
    return conversation;
  }

  /** Lets go of what the server has let go of, but for the conversation being read. */
  forget(dropped, spared) {
    const isKept = (one) => one === spared || one.exchanges.at(-1).number > dropped;
    this.all = this.all.filter(isKept);
    for (const one of this.all) {
      if (one !== spared) one.exchanges = one.exchanges.filter(({ number }) => number > dropped);
    }
    for (const [key, one] of this.#byOpening) if (!isKept(one)) this.#byOpening.delete(key);
    for (const [key, twins] of this.#byServed) {
      if (twins.some(isKept)) this.#byServed.set(key, twins.filter(isKept));
      else this.#byServed.delete(key);
    }
  }

  #start(opening, title) {
    const conversation = {
      title,
      exchanges: [],
      problems: new Set(),
      consultations: new Set(),
      blockCount: 0,
    };
    this.all.push(conversation);
    this.#byOpening.set(opening, conversation);
    return conversation;
  }

  #placeOther(exchange) {
    const route = routeOf(exchange);
    const session =
      route === "/sessions" ? exchange.response.body?.id : route.match(/^\/sessions\/([^/]+)/)?.[1];
    const known = ROUTE_TITLES.find(([pattern]) => pattern.test(route))?.[1];
    const title = session ? `Session ${session}` : (known ?? "Other requests");
    return this.#byOpening.get(title) ?? this.#start(title, title);
  }

  #placeMessage(exchange) {
    const sent = sentBlocks(exchange);
    const opening = sent[0]?.key ?? "";
    // A script may say the same words in every conversation. Only an id is a sign by itself.
    const signOf = ({ hasId, key }) => (hasId ? key : `${opening}\n${key}`);
    const echoes = sent.filter(({ role }) => role === "assistant").map(signOf);
    const conversation =
      this.#servedOneOf(echoes, sent.length) ??
      this.#continuedBy(sent, opening) ??
      this.#start(opening, titleOf(sent));
    const served = servedBlocks(exchange).map(signOf);
    if (isAnswered(exchange)) conversation.blockCount = sent.length + served.length;
    for (const sign of served) {
      const others = (this.#byServed.get(sign) ?? []).filter((twin) => twin !== conversation);
      this.#byServed.set(sign, [...others.slice(-MOST_TWINS), conversation]);
    }
    return conversation;
  }

  /** The fake is deterministic, so twins get the same blocks. One that has not yet moved on is the likelier. */
  #servedOneOf(echoes, blockCount) {
    const sign = echoes.findLast((echo) => this.#byServed.has(echo));
    const twins = this.#byServed.get(sign);
    return twins?.findLast((twin) => twin.blockCount <= blockCount) ?? twins?.at(-1);
  }

  /** A request that echoes nothing may still be a retry, or come from a client that mangles replies. */
  #continuedBy(sent, opening) {
    const latest = this.#byOpening.get(opening);
    const last = latest?.exchanges.at(-1);
    if (!last) return undefined;
    const before = sentBlocks(last);
    const extendsIt = before.every(({ key }, index) => key === sent[index]?.key);
    return extendsIt && (sent.length > before.length || !isAnswered(last)) ? latest : undefined;
  }
}

function titleOf(sent) {
  const texts = sent.filter(({ role, block }) => role === "user" && block?.type === "text");
  return excerpt(asText(texts[0]?.block.text).trim(), 140) || "No user text";
}
