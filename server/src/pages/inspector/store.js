// What the page has read from the server, kept up to date by asking only for what is new.

import { routeOf } from "../view/history.js";
import { Conversations } from "./conversations.js";

const PAGE_SIZE = 200;
/** So that the page is drawn now and then while it catches up. */
const PAGES_PER_POLL = 10;
const MOST_CLOSED = 20;

async function getJson(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(60_000) });
  // A sandbox may be deleted between the list and the reading of it.
  if (response.status === 404) return null;
  if (!response.ok) throw new Error(`The server answered ${response.status}`);
  return response.json();
}

/** One life of a sandbox. After a reset or a restart, its id belongs to a new one. */
class Sandbox {
  conversations = new Conversations();
  /** How many exchanges it has had, and the number of the last that was read. */
  total = 0;
  read = 0;
  dropped = 0;
  isClosed = false;
  /** The latest poll at which it had grown. */
  activeAt = 0;

  constructor(id, opened) {
    this.id = id;
    this.opened = opened;
  }

  page(after, limit) {
    return getJson(`sandboxes/${encodeURIComponent(this.id)}/transcript?after=${after}&limit=${limit}`);
  }

  /** Returns the conversation that was last added to, if any was. */
  async catchUp(spared) {
    let newest;
    for (let pages = 0; pages < PAGES_PER_POLL && this.read < this.total; pages++) {
      const page = await this.page(this.read, PAGE_SIZE);
      if (!page) break;
      for (const exchange of page.exchanges) newest = this.conversations.add(exchange);
      this.read = Math.max(this.read, page.dropped, page.exchanges.at(-1)?.number ?? 0);
      if (page.dropped > this.dropped) this.conversations.forget(page.dropped, spared);
      this.dropped = Math.max(this.dropped, page.dropped);
      if (page.exchanges.length === 0) break;
    }
    return newest;
  }

  /** A session's event stream is one exchange that goes on growing. */
  async rereadStreams(conversation) {
    const isStream = (exchange) =>
      exchange.response.stream !== undefined && routeOf(exchange).endsWith("/stream");
    for (const exchange of conversation.exchanges.filter(isStream).slice(-4)) {
      const fresh = (await this.page(exchange.number - 1, 1))?.exchanges[0];
      const isSame = fresh?.number === exchange.number && fresh.request.path === exchange.request.path;
      if (isSame && fresh.response.stream?.startsWith(exchange.response.stream))
        exchange.response = fresh.response;
    }
  }
}

export class Store {
  /** Those with exchanges, the one that was last opened first. Closed ones stay a while, to be read. */
  sandboxes = [];
  #polls = 0;

  async list(spared) {
    this.#polls++;
    const listed = (await getJson("sandboxes")).sandboxes.filter(({ exchanges }) => exchanges > 0);
    const unlisted = new Map(this.sandboxes.map((sandbox) => [`${sandbox.opened} ${sandbox.id}`, sandbox]));
    const open = listed.map(({ id, opened_us: opened, exchanges }) => {
      const sandbox = unlisted.get(`${opened} ${id}`) ?? new Sandbox(id, opened);
      unlisted.delete(`${opened} ${id}`);
      if (exchanges > sandbox.total) sandbox.activeAt = this.#polls;
      sandbox.total = exchanges;
      return sandbox;
    });
    const newestFirst = (left, right) => right.opened - left.opened;
    const closed = [...unlisted.values()].filter(({ read }) => read > 0).sort(newestFirst);
    for (const sandbox of closed) sandbox.isClosed = true;
    const kept = closed.filter((sandbox, index) => index < MOST_CLOSED || sandbox === spared);
    this.sandboxes = [...open.sort(newestFirst), ...kept];
  }
}
