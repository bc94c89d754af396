// What the page has read from the server, kept up to date by asking only for what is new.

import { Conversations } from "../view/conversations.js";
import { routeOf } from "../view/history.js";
import { parsed, parseJson } from "../view/values.js";

const PAGE_SIZE = 200;
/** So that the page is drawn now and then while it catches up. */
const PAGES_PER_POLL = 10;
const READING_MS_PER_POLL = 1500;
/** How many sandboxes the page keeps that the server no longer has. */
const MOST_FORGOTTEN = 20;
/** The judge reads a whole transcript each time, so it then rests this many times as long as it took. */
const JUDGE_REST = 10;
const NO_FINDINGS = [];

async function getJson(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(60_000) });
  // The server may forget a sandbox between the list and the reading of it.
  if (response.status === 404) return null;
  return parseJson(await (await checked(response)).text());
}

async function checked(response) {
  if (response.ok) return response;
  const message = parsed(await response.text()).error?.message;
  throw new Error(message?.replace("mockvisor: ", "") ?? `The server answered ${response.status}`);
}

/** One life of a sandbox. After a reset or a restart, its id belongs to a new one. */
class Sandbox {
  conversations = new Conversations();
  /** How many exchanges it has had, and the number of the last that was read. */
  total = 0;
  read = 0;
  dropped = 0;
  /** How many times a client has hung up, and how many of those were read. */
  hangups = 0;
  hangupsRead = 0;
  /** When its latest request arrived. */
  latestAt = 0;
  /** `open`, `closed`, `strays` for the requests that reached no sandbox, or `forgotten` by the server. */
  state = "open";
  /** The requests that wait for a person, by number. Each is `{ sandbox, number, exchange, conversation }`. */
  waiting = new Map();
  /** The number of the last exchange that has been judged. */
  judged = 0;
  #judgeRestsUntil = 0;
  #lastWaitingRead = 0;

  constructor(id, opened) {
    this.id = id;
    this.opened = opened;
  }

  isClosed() {
    return this.state === "closed" || this.state === "forgotten";
  }

  isBehind() {
    return this.state !== "forgotten" && (this.read < this.total || this.hangupsRead < this.hangups);
  }

  conversationWith(request) {
    return this.conversations.all.find(({ exchanges }) => exchanges.some(({ number }) => number === request));
  }

  #address(route, parameters) {
    return `activity/${route}?${new URLSearchParams({ sandbox: this.id, opened: this.opened, ...parameters })}`;
  }

  #page(after, limit) {
    return getJson(this.#address("transcript", { after, limit }));
  }

  /** A script that replays the sandbox, or only one of its conversations. */
  async script(conversation) {
    const only = conversation && { only: conversation.exchanges.map(({ number }) => number) };
    return (await checked(await fetch(this.#address("script", only)))).blob();
  }

  /** `listed` is what the list of activity says of each waiting request. */
  async readWaiting(listed) {
    const numbers = new Set(listed.map(({ number }) => number));
    for (const number of this.waiting.keys()) if (!numbers.has(number)) this.waiting.delete(number);
    if (listed.some(({ number }) => number > this.#lastWaitingRead)) {
      const news = await getJson(`${this.#waitingRoute()}?after=${this.#lastWaitingRead}`);
      for (const { number, request } of news?.waiting ?? []) {
        // The route has filled in any thread.
        const sent = {
          method: "POST",
          path: "/v1/messages",
          body: request,
          expanded: request.thread && request,
        };
        const exchange = { number: Infinity, request: sent };
        const conversation = this.conversations.continuedBy(exchange);
        this.waiting.set(number, {
          sandbox: this,
          number,
          exchange,
          conversation,
          readAt: performance.now(),
        });
        this.#lastWaitingRead = number;
      }
    }
    for (const { number, pinged, client_left } of listed) {
      Object.assign(this.waiting.get(number) ?? {}, { pinged, clientLeft: client_left });
    }
  }

  async answer({ number }, steps) {
    const body = JSON.stringify({ steps });
    await checked(await fetch(`${this.#waitingRoute()}/${number}`, { method: "POST", body }));
    this.waiting.delete(number);
  }

  #waitingRoute() {
    return `sandboxes/${encodeURIComponent(this.id)}/waiting`;
  }

  /** Gives each exchange its `findings`. A later exchange may add to them, or take one back. */
  async judge() {
    const started = performance.now();
    if (this.judged === this.read || this.isBehind() || started < this.#judgeRestsUntil) return;
    const { findings = [] } = (await getJson(this.#address("findings"))) ?? {};
    this.judged = this.read;
    this.#judgeRestsUntil = started + JUDGE_REST * (performance.now() - started);
    const byRequest = Map.groupBy(findings, ({ request }) => request);
    for (const exchange of this.conversations.all.flatMap(({ exchanges }) => exchanges)) {
      const found = byRequest.get(exchange.number) ?? NO_FINDINGS;
      if (JSON.stringify(found) !== JSON.stringify(exchange.findings)) exchange.findings = found;
    }
  }

  async catchUp(spared) {
    for (let pages = 0; pages < PAGES_PER_POLL && this.isBehind(); pages++) {
      const listedHangups = this.hangups;
      const page = await this.#page(this.read, PAGE_SIZE);
      if (!page) break;
      // A client may hang up after its exchange was read.
      const hangups = new Map(page.hangups.map((hangup) => [hangup.request, hangup]));
      const known = hangups.size > 0 ? this.conversations.all.flatMap(({ exchanges }) => exchanges) : [];
      for (const exchange of [...known, ...page.exchanges]) exchange.hangup ??= hangups.get(exchange.number);
      this.hangupsRead = listedHangups;

      if (page.dropped > this.dropped) this.conversations.forget(page.dropped, spared);
      for (const exchange of page.exchanges) {
        const exact = page.exact_bodies[exchange.number];
        if (exact) exchange.request.body = parsed(exact);
        exchange.findings = NO_FINDINGS;
        this.conversations.add(exchange);
      }
      this.read = Math.max(this.read, page.dropped, page.exchanges.at(-1)?.number ?? 0);
      this.dropped = Math.max(this.dropped, page.dropped);
      if (page.exchanges.length === 0) break;
    }
  }

  /** A session's event stream is one exchange that goes on growing. */
  async rereadStreams(conversation) {
    if (this.isClosed()) return;
    const isStream = (exchange) =>
      exchange.response.stream !== undefined && routeOf(exchange).endsWith("/stream");
    for (const exchange of conversation.exchanges.filter(isStream).slice(-4)) {
      const fresh = (await this.#page(exchange.number - 1, 1))?.exchanges[0];
      if (fresh?.number === exchange.number) exchange.response = fresh.response;
    }
  }
}

export class Store {
  /** Those with exchanges, the one that was last opened first. */
  sandboxes = [];
  hasListed = false;
  isInteractive = false;
  /** What the latest list said of each sandbox's waiting requests. */
  #listedWaiting = new Map();

  async list(spared) {
    const { sandboxes, interactive } = await getJson("activity");
    this.isInteractive = interactive;
    this.#listedWaiting = new Map();
    const unlisted = new Map(this.sandboxes.map((sandbox) => [`${sandbox.opened} ${sandbox.id}`, sandbox]));
    const listed = sandboxes.map(
      ({ id, opened_us: opened, latest_us, exchanges, hangups, state, waiting }) => {
        const sandbox = unlisted.get(`${opened} ${id}`) ?? new Sandbox(id, opened);
        unlisted.delete(`${opened} ${id}`);
        this.#listedWaiting.set(sandbox, waiting);
        return Object.assign(sandbox, { total: exchanges, latestAt: latest_us, hangups, state });
      },
    );
    const newestFirst = (left, right) => right.opened - left.opened;
    const forgotten = [...unlisted.values()].filter(({ read }) => read > 0).sort(newestFirst);
    for (const sandbox of forgotten) sandbox.state = "forgotten";
    const kept = forgotten.filter((sandbox, index) => index < MOST_FORGOTTEN || sandbox === spared);
    this.sandboxes = [...listed, ...kept].sort(newestFirst);
    this.hasListed = true;
  }

  /** Reads these sandboxes in order, for as long as one poll may take. */
  async catchUp(sandboxes, spared) {
    const deadline = performance.now() + READING_MS_PER_POLL;
    for (const sandbox of sandboxes) {
      if (performance.now() < deadline) await sandbox.catchUp(spared);
    }
    // A waiting request is compared with the exchanges before it, so those come first.
    for (const sandbox of this.sandboxes) {
      const listed = this.#listedWaiting.get(sandbox) ?? [];
      if (listed.length > 0) await sandbox.catchUp(spared);
      await sandbox.readWaiting(listed);
    }
  }

  /** Judges these sandboxes in order, for as long as one poll may take. */
  async judge(sandboxes) {
    const deadline = performance.now() + READING_MS_PER_POLL;
    for (const sandbox of sandboxes) if (performance.now() < deadline) await sandbox.judge();
  }

  /** The requests that wait for a person, oldest first. */
  waiting() {
    const all = this.sandboxes.flatMap(({ waiting }) => [...waiting.values()]);
    return all.sort((left, right) => left.readAt - right.readAt);
  }

  /** The sandbox that an address names. With no `opened`, it is the latest with that id. */
  find({ sandbox, opened }) {
    return this.sandboxes.find((one) => one.id === sandbox && (!opened || one.opened === Number(opened)));
  }

  /** The conversation of the first waiting request, or else of the latest request, with its sandbox. */
  newest() {
    const [waiting] = this.waiting();
    if (waiting) return waiting.conversation?.exchanges.length > 0 ? waiting : undefined;
    const read = this.sandboxes.filter(({ conversations }) => conversations.latest?.exchanges.length > 0);
    const [sandbox] = read.sort((left, right) => right.latestAt - left.latestAt);
    return sandbox && { sandbox, conversation: sandbox.conversations.latest };
  }
}
