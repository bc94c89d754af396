// The list of sandboxes and their conversations. Elements are kept between draws, and so is the focus.

import { arrange, chip, el, setText } from "../view/dom.js";
import { counted, digits } from "../view/values.js";

const LIST_STEP = 30;

export class Sidebar {
  #root = document.getElementById("sandboxes");
  #search = document.getElementById("search");
  #problems = document.getElementById("problems");
  #parts = new WeakMap();
  #limit = LIST_STEP;
  #more = el("button.more", { click: () => this.#widen(() => (this.#limit += LIST_STEP)) });
  #nothing = el("p.faint.nothing", "Nothing matches.");
  #onSelect;
  #onChange;

  constructor({ onSelect, onChange }) {
    this.#onSelect = onSelect;
    this.#onChange = onChange;
    for (const input of [this.#search, this.#problems]) input.addEventListener("input", onChange);
    this.#root.addEventListener("keydown", (event) => this.#move(event));
  }

  /** The sandboxes that were last used, since a server may hold thousands. A search by id reaches any of them. */
  listed(sandboxes, selected) {
    const query = this.#query();
    const named = query ? sandboxes.filter(({ id }) => id.toLowerCase().includes(query)) : [];
    const active = sandboxes.toSorted((left, right) => right.activeAt - left.activeAt);
    const wanted = new Set([...active.slice(0, this.#limit), ...named.slice(0, this.#limit), selected]);
    return sandboxes.filter((sandbox) => wanted.has(sandbox));
  }

  draw(sandboxes, selection) {
    const listed = this.listed(sandboxes, selection?.sandbox);
    const sections = listed.map((sandbox) => this.#section(sandbox, selection?.conversation)).filter(Boolean);
    const rest = sandboxes.length - listed.length;
    setText(this.#more, `Show more sandboxes (${digits(rest)} left)`);
    arrange(this.#root, [...sections, sections.length === 0 && this.#nothing, rest > 0 && this.#more]);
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
    const query = this.#query();
    const matches = ({ title, problems }) =>
      (problems.size > 0 || !this.#problems.checked) &&
      (!query || [sandbox.id, title, ...problems].some((text) => text.toLowerCase().includes(query)));
    const matching = sandbox.conversations.all.filter(matches).reverse();
    const shown = matching.filter((conversation, index) => index < parts.limit || conversation === selected);
    const rest = matching.length - shown.length;
    setText(parts.count, sandbox.isClosed ? "closed" : counted(sandbox.total, "request"));
    setText(parts.more, `Show older (${digits(rest)} left)`);
    const items = shown.map((conversation) => this.#item(sandbox, conversation, conversation === selected));
    arrange(parts.root, [parts.heading, ...items, rest > 0 && parts.more]);
    return shown.length > 0 && parts.root;
  }

  #item(sandbox, conversation, isSelected) {
    const parts = this.#partsOf(conversation, () => {
      const summary = el("span.summary");
      const click = () => this.#onSelect({ sandbox, conversation });
      return {
        root: el("button.conversation", { click }, el("span.title", conversation.title), summary),
        summary,
      };
    });
    const { exchanges, consultations, problems } = conversation;
    if (parts.last !== exchanges.at(-1)) {
      parts.last = exchanges.at(-1);
      parts.summary.replaceChildren(
        counted(exchanges.length, "request"),
        consultations.size > 0 ? chip(`advice ×${consultations.size}`, "advisor") : "",
        ...[...problems].map((problem) => chip(problem, problem === "cut" ? "warn" : "bad")),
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
