// The list of sandboxes and their conversations. Elements are kept between draws, and so is the focus.

import { arrange, chip, el, setText } from "../view/dom.js";
import { counted, digits } from "../view/values.js";
import { firstMatch, problemsOf } from "./problems.js";

const LIST_STEP = 30;

export class Sidebar {
  #root = document.getElementById("sandboxes");
  #search = document.getElementById("search");
  #problems = document.getElementById("problems");
  #parts = new WeakMap();
  #limit = LIST_STEP;
  #more = el("button.more", { click: () => this.#widen(() => (this.#limit += LIST_STEP)) });
  #nothing = el("p.faint.nothing", "Nothing matches.");
  #searching = el("p.faint.nothing", "Reading the other sandboxes…");
  #onGo;
  #onChange;

  /** `onGo` is given a sandbox and the number of a request. `onChange` asks for a new draw. */
  constructor({ onGo, onChange }) {
    this.#onGo = onGo;
    this.#onChange = onChange;
    this.#root.addEventListener("keydown", (event) => this.#move(event));
  }

  /** The filters, as the address holds them. */
  filters() {
    return { filter: this.#search.value, problems: this.#problems.checked && "only" };
  }

  setFilters({ filter = "", problems }) {
    this.#search.value = filter;
    this.#problems.checked = Boolean(problems);
  }

  /** The sandboxes to read, latest request first. A server may hold thousands, so only a filter needs all. */
  wanted(sandboxes) {
    const byLatest = sandboxes.toSorted((left, right) => right.latestAt - left.latestAt);
    return this.#isFiltered() ? byLatest : byLatest.slice(0, this.#limit);
  }

  draw(sandboxes, selection) {
    const wanted = this.wanted(sandboxes);
    const matching = wanted.filter(({ id, conversations }) =>
      conversations.all.some((conversation) => this.#matches(id, conversation)),
    );
    const listed = new Set([...matching.slice(0, this.#limit), selection?.sandbox]);
    const sections = sandboxes
      .filter((sandbox) => listed.has(sandbox))
      .map((sandbox) => this.#section(sandbox, selection?.conversation))
      .filter(Boolean);
    const others = (this.#isFiltered() ? matching : sandboxes).filter(
      (sandbox) => sandbox.total > 0 && !listed.has(sandbox),
    );
    const isReading = wanted.some((sandbox) => sandbox.read === 0 && sandbox.isBehind());
    setText(this.#more, `Show more sandboxes (${digits(others.length)} left)`);
    arrange(this.#root, [
      ...sections,
      isReading ? this.#searching : sections.length === 0 && this.#isFiltered() && this.#nothing,
      others.length > 0 && this.#more,
    ]);
  }

  showSelected() {
    this.#root.querySelector('[aria-current="true"]')?.scrollIntoView({ block: "nearest" });
  }

  #isFiltered() {
    return this.#query() !== "" || this.#problems.checked;
  }

  #matches(sandboxId, conversation) {
    if (this.#problems.checked && problemsOf(conversation).length === 0) return false;
    const query = this.#query();
    const isNamed = [sandboxId, conversation.title].some((name) => name.toLowerCase().includes(query));
    return isNamed || Boolean(firstMatch(conversation, query));
  }

  /** The request that a click leads to: that of a problem, or else what the filters found, or the first. */
  #goal(conversation, clicked) {
    const problem = Number(clicked.closest("[data-request]")?.dataset.request);
    const filtered = this.#problems.checked && problemsOf(conversation)[0]?.requests[0];
    const found = this.#query() && firstMatch(conversation, this.#query())?.number;
    return problem || filtered || found || conversation.exchanges[0].number;
  }

  #query() {
    return this.#search.value.trim().toLowerCase();
  }

  #widen(change) {
    change();
    this.#onChange();
  }

  #partsOf(owner, make) {
    if (!this.#parts.has(owner)) this.#parts.set(owner, make());
    return this.#parts.get(owner);
  }

  #section(sandbox, selected) {
    const parts = this.#partsOf(sandbox, () => {
      const count = el("span.faint");
      const more = el("button.more", { click: () => this.#widen(() => (parts.limit += 3 * LIST_STEP)) });
      return {
        root: el("section"),
        heading: el("h2", el("code", sandbox.id), count),
        count,
        more,
        limit: LIST_STEP,
      };
    });
    const matching = sandbox.conversations.all.filter((one) => this.#matches(sandbox.id, one)).reverse();
    const shown = matching.filter((conversation, index) => index < parts.limit || conversation === selected);
    const rest = matching.length - shown.length;
    setText(parts.count, sandbox.isClosed() ? "closed" : counted(sandbox.total, "request"));
    setText(parts.more, `Show older (${digits(rest)} left)`);
    const items = shown.map((conversation) => this.#item(sandbox, conversation, conversation === selected));
    arrange(parts.root, [parts.heading, ...items, rest > 0 && parts.more]);
    return shown.length > 0 && parts.root;
  }

  #item(sandbox, conversation, isSelected) {
    const parts = this.#partsOf(conversation, () => {
      const summary = el("span.summary");
      const click = ({ target }) => this.#onGo(sandbox, this.#goal(conversation, target));
      const title = el("span.title", { dir: "auto" }, conversation.title);
      return {
        root: el("button.conversation", { click }, title, summary),
        summary,
      };
    });
    const { exchanges } = conversation;
    const version = `${exchanges[0].number} ${exchanges.length} ${sandbox.hangupsRead} ${sandbox.judged}`;
    if (parts.version !== version) {
      parts.version = version;
      const consultations = new Set(exchanges.flatMap(({ response }) => Object.keys(response.advice ?? {})));
      const problemChip = ({ name, tone, requests: [request] }) =>
        el(`span.chip.${tone}`, { "data-request": request, title: `Go to request ${request}` }, name);
      parts.summary.replaceChildren(
        counted(exchanges.length, "request"),
        consultations.size > 0 ? chip(`advice ×${consultations.size}`, "advisor") : "",
        ...problemsOf(conversation).map(problemChip),
      );
    }
    parts.root.setAttribute("aria-current", isSelected);
    return parts.root;
  }

  #move(event) {
    const items = [...this.#root.querySelectorAll(".conversation")];
    const at = items.indexOf(event.target);
    const next = items[{ ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: items.length - 1 }[event.key]];
    if (!next) return;
    event.preventDefault();
    next.focus();
    next.click();
  }
}
