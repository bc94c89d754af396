// The conversation being read. Cards are only ever added, so scroll and opened details stay as they are.

import { arrange, el, setText } from "../view/dom.js";
import { appendEvents } from "../view/response.js";
import { adviceIn, exchangeCard } from "../view/transcript.js";
import { counted, digits } from "../view/values.js";

const CARD_STEP = 50;

export class Reader {
  #root = document.getElementById("reader");
  #title = el("h2");
  #subtitle = el("p.faint");
  #header = el("header", this.#title, this.#subtitle);
  #closed = el(
    "p.notice",
    "This sandbox was deleted or reset, or its server was restarted. What was read from it stays until you reload.",
  );
  #dropped = el("p.notice");
  #earlier = el("button.button", { click: () => this.#extend(-CARD_STEP, 0) });
  #later = el("button.button", { click: () => this.#extend(0, CARD_STEP) });
  #selection;
  #cards;
  #streams;
  /** The span of the conversation's exchanges that may be drawn. */
  #from;
  #to;

  draw(selection, isFollowing) {
    const { sandbox, conversation } = selection;
    const { exchanges } = conversation;
    const isNew = conversation !== this.#selection?.conversation;
    this.#selection = selection;
    if (isNew) [this.#cards, this.#streams] = [new WeakMap(), new WeakMap()];
    if (isNew || isFollowing) {
      this.#from = Math.max(0, exchanges.length - CARD_STEP);
      this.#to = exchanges.length + 4 * CARD_STEP;
    }
    const shown = exchanges.slice(this.#from, this.#to);
    const hasGrown = !this.#cards.has(shown.at(-1));
    const advice = shown.some((exchange) => !this.#cards.has(exchange)) && adviceIn(exchanges);
    const cards = shown.map((exchange, at) => this.#card(exchange, exchanges[this.#from + at - 1], advice));
    const later = exchanges.length - this.#to;

    setText(this.#title, conversation.title);
    setText(this.#subtitle, `${counted(exchanges.length, "request")} in the sandbox ${sandbox.id}`);
    setText(
      this.#dropped,
      `The server has dropped this sandbox's oldest ${counted(sandbox.dropped, "request")}.`,
    );
    setText(this.#earlier, `Show earlier requests (${digits(this.#from)} left)`);
    setText(this.#later, `Show later requests (${digits(later)} left)`);
    arrange(this.#root, [
      this.#header,
      sandbox.isClosed && this.#closed,
      sandbox.dropped > 0 && this.#dropped,
      this.#from > 0 && this.#earlier,
      ...cards,
      later > 0 && this.#later,
    ]);
    if (isNew) this.#root.parentElement.scrollTop = 0;
    if (isFollowing && hasGrown) cards.at(-1).scrollIntoView({ block: "nearest" });
  }

  #card(exchange, previous, advice) {
    if (!this.#cards.has(exchange)) this.#cards.set(exchange, exchangeCard(exchange, { previous, advice }));
    const card = this.#cards.get(exchange);
    if (this.#streams.get(card) !== exchange.response.stream) {
      this.#streams.set(card, exchange.response.stream);
      for (const list of card.querySelectorAll(".events")) appendEvents(list, exchange);
    }
    return card;
  }

  #extend(earlier, later) {
    this.#from = Math.max(0, this.#from + earlier);
    this.#to += later;
    this.draw(this.#selection, false);
  }
}
