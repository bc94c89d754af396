// A card for each request that waits for a person. Cards are kept between draws, and so is what was typed.

import { titleOf } from "../view/conversations.js";
import { arrange, chip, el, fold, setText } from "../view/dom.js";
import { previousIn } from "../view/history.js";
import { requestSteps } from "../view/request.js";
import { settingChips } from "../view/settings.js";
import { jsonTree } from "../view/tree.js";
import { counted, digits } from "../view/values.js";
import { composerForm } from "./composer.js";

const MOST_WAITING_CARDS = 10;

export class WaitingCards {
  #root = document.getElementById("waiting");
  #button = document.getElementById("waiting-count");
  #title = document.title;
  #rest = el("p.faint");
  #cards = new WeakMap();
  #onAnswered;

  constructor({ onAnswered }) {
    this.#onAnswered = onAnswered;
    this.#button.addEventListener("click", () => this.#showFirst());
  }

  /** `all` are the waiting requests, oldest first. */
  draw(all, { isFollowing }) {
    const hasNewFirst = all.length > 0 && !this.#cards.has(all[0]);
    const cards = all.slice(0, MOST_WAITING_CARDS).map((waiting) => this.#card(waiting));
    setText(this.#rest, `${counted(all.length - cards.length, "more request")} will be shown after these.`);
    arrange(this.#root, [...cards, all.length > cards.length && this.#rest]);
    this.#button.hidden = all.length === 0;
    setText(this.#button, `${digits(all.length)} waiting`);
    document.title = all.length > 0 ? `(${all.length}) ${this.#title}` : this.#title;
    // Whoever is typing elsewhere keeps the focus.
    if (hasNewFirst && isFollowing && !document.activeElement.matches("textarea, input[type=search]")) {
      this.#showFirst();
    }
  }

  #showFirst() {
    this.#root.querySelector("[name=answer]").focus({ preventScroll: true });
    this.#root.firstElementChild.scrollIntoView({ block: "nearest" });
  }

  #card(waiting) {
    if (!this.#cards.has(waiting)) this.#cards.set(waiting, this.#newCard(waiting));
    const { card, remark } = this.#cards.get(waiting);
    setText(remark, remarkOn(waiting));
    return card;
  }

  #newCard(waiting) {
    const { sandbox, exchange, conversation } = waiting;
    const { body } = exchange.request;
    const previous = conversation && previousIn(conversation.exchanges, conversation.exchanges.length);
    const remark = el("p.faint.remark");
    const send = async (steps) => {
      await sandbox.answer(waiting, steps);
      this.#onAnswered();
    };
    const card = el(
      "article.exchange.waiting",
      { "aria-label": "Waiting request" },
      el(
        "header",
        el("h3", { dir: "auto" }, conversation?.title ?? titleOf(exchange)),
        el("span.settings", settingChips(exchange), chip(sandbox.id)),
        chip("waits for you", "warn"),
      ),
      el("div.timeline.sent", requestSteps(exchange, previous, sandbox.conversations.served, [])),
      composerForm(body, send),
      el(
        "footer",
        fold(".data", "Request JSON", () => jsonTree(body, { opens: 1 })),
        remark,
      ),
    );
    return { card, remark };
  }
}

function remarkOn({ clientLeft, pinged }) {
  if (clientLeft) return "The client has hung up. Its retry will get your answer.";
  return pinged ? "The stream has begun with pings, so an HTTP error now arrives as an error event." : "";
}
