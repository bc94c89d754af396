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

async function getJson(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(60_000) });
  // The server may forget a sandbox between the list and the reading of it.
  if (response.status === 404) return null;
  if (!response.ok) throw new Error(`The server answered ${response.status}`);
  return parseJson(await response.text());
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

  #page(after, limit) {
    const query = new URLSearchParams({ sandbox: this.id, opened: this.opened, after, limit });
    return getJson(`activity/transcript?${query}`);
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

  async list(spared) {
    const { sandboxes } = await getJson("activity");
    const unlisted = new Map(this.sandboxes.map((sandbox) => [`${sandbox.opened} ${sandbox.id}`, sandbox]));
    const listed = sandboxes.map(({ id, opened_us: opened, latest_us, exchanges, hangups, state }) => {
      const sandbox = unlisted.get(`${opened} ${id}`) ?? new Sandbox(id, opened);
      unlisted.delete(`${opened} ${id}`);
      return Object.assign(sandbox, { total: exchanges, latestAt: latest_us, hangups, state });
    });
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
  }

  /** The sandbox that an address names. With no `opened`, it is the latest with that id. */
  find({ sandbox, opened }) {
    return this.sandboxes.find((one) => one.id === sandbox && (!opened || one.opened === Number(opened)));
  }

  /** The conversation of the latest request that has been read, with its sandbox. */
  newest() {
    const read = this.sandboxes.filter(({ conversations }) => conversations.latest?.exchanges.length > 0);
    const [sandbox] = read.sort((left, right) => right.latestAt - left.latestAt);
    return sandbox && { sandbox, conversation: sandbox.conversations.latest };
  }
}
