// The conversation being read. Cards are kept between draws, so scroll and opened details stay as they are.

import { arrange, el, pointOut, setText } from "../view/dom.js";
import { findingFault } from "../view/findings.js";
import { previousIn } from "../view/history.js";
import { appendEvents } from "../view/response.js";
import { exchangeCard } from "../view/transcript.js";
import { counted, digits } from "../view/values.js";
import { problemsOf } from "./problems.js";

const CARD_STEP = 50;
const MOST_PROBLEM_LINKS = 8;

const CLOSED_NOTICES = {
  closed: "This sandbox was deleted or reset.",
  forgotten: "The server no longer has this sandbox. What was read from it stays until you reload.",
};

export class Reader {
  #root = document.getElementById("reader");
  #title = el("h2", { dir: "auto" });
  #subtitle = el("p.faint");
  #problems = el("p.problems");
  #header = el("header", this.#title, this.#subtitle, this.#problems);
  #closed = el("p.notice");
  #dropped = el("p.notice");
  #earlier = el("button.button", { click: () => this.#extend(-CARD_STEP, 0) });
  #later = el("button.button", { click: () => this.#extend(0, CARD_STEP) });
  #onGo;
  #selection;
  /** For each exchange: its card, and the stream, the hang-up and the findings that the card shows. */
  #drawn;
  #problemsDrawn;
  /** The span of the conversation's exchanges that may be drawn. */
  #from;
  #to;

  /** `onGo` is given a sandbox and the number of a request. */
  constructor({ onGo }) {
    this.#onGo = onGo;
  }

  /** `goal` is the number of a request to bring into sight. */
  draw(selection, { isFollowing, goal } = {}) {
    const isNew = selection?.conversation !== this.#selection?.conversation;
    this.#selection = selection;
    if (!selection) return this.#root.replaceChildren();
    const { sandbox, conversation } = selection;
    const { exchanges } = conversation;
    if (isNew) {
      this.#drawn = new WeakMap();
      this.#problemsDrawn = undefined;
    }
    const goalAt = exchanges.findIndex(({ number }) => number === goal);
    if (isNew || isFollowing || goalAt >= 0) {
      this.#from = Math.max(0, (goalAt >= 0 ? goalAt + 1 : exchanges.length) - CARD_STEP);
      this.#to = this.#from + 5 * CARD_STEP;
    }
    const shown = exchanges.slice(this.#from, this.#to);
    const hasGrown = !this.#drawn.has(shown.at(-1));
    const cards = shown.map((exchange, at) => this.#card(exchange, this.#from + at));
    const later = exchanges.length - this.#to;

    this.#drawHeader();
    setText(this.#earlier, `Show earlier requests (${digits(this.#from)} left)`);
    setText(this.#later, `Show later requests (${digits(later)} left)`);
    arrange(this.#root, [
      this.#header,
      sandbox.isClosed() && this.#closed,
      sandbox.dropped > 0 && this.#dropped,
      this.#from > 0 && this.#earlier,
      ...cards,
      later > 0 && this.#later,
    ]);
    if (isNew || goalAt === 0) this.#root.parentElement.scrollTop = 0;
    if (goalAt >= 0) showCard(cards[goalAt - this.#from], goalAt);
    else if (isFollowing && hasGrown) cards.at(-1).scrollIntoView({ block: "nearest" });
  }

  #drawHeader() {
    const { sandbox, conversation } = this.#selection;
    const where = sandbox.state === "strays" ? "that reached no sandbox" : `in the sandbox ${sandbox.id}`;
    const oldest = counted(sandbox.dropped, "request");
    setText(this.#title, conversation.title);
    setText(this.#subtitle, `${counted(conversation.exchanges.length, "request")} ${where}`);
    setText(this.#closed, CLOSED_NOTICES[sandbox.state] ?? "");
    setText(this.#dropped, `The server has dropped this sandbox's oldest ${oldest}.`);

    const problems = problemsOf(conversation);
    if (this.#problemsDrawn === JSON.stringify(problems)) return;
    this.#problemsDrawn = JSON.stringify(problems);
    const links = problems.flatMap(({ name, tone, requests }) =>
      requests
        .slice(0, MOST_PROBLEM_LINKS)
        .map((request) =>
          el(`button.chip.${tone}`, { click: () => this.#onGo(sandbox, request) }, `#${request} ${name}`),
        ),
    );
    this.#problems.replaceChildren(...links);
  }

  #card(exchange, index) {
    const { sandbox, conversation } = this.#selection;
    const { hangup, findings } = exchange;
    let drawn = this.#drawn.get(exchange);
    if (!drawn || drawn.hangup !== hangup || drawn.findings !== findings) {
      const card = exchangeCard(exchange, {
        previous: previousIn(conversation.exchanges, index),
        served: sandbox.conversations.served,
        findings: findings.map(faultWithCheck),
        onNumber: () => this.#onGo(sandbox, exchange.number),
        scriptName: sandbox.id,
      });
      drawn = { card, hangup, findings };
      this.#drawn.set(exchange, drawn);
    }
    if (drawn.stream !== exchange.response.stream) {
      drawn.stream = exchange.response.stream;
      for (const list of drawn.card.querySelectorAll(".events")) appendEvents(list, exchange);
    }
    return drawn.card;
  }

  #extend(earlier, later) {
    this.#from = Math.max(0, this.#from + earlier);
    this.#to += later;
    this.draw(this.#selection);
  }
}

function faultWithCheck(finding) {
  const fault = findingFault(finding);
  return { ...fault, details: { Check: el("code", finding.check), ...fault.details } };
}

/** Brings a card into sight, and then its problem, which may lie far down in it. */
function showCard(card, place) {
  const problem = card.querySelector(".fault, .step.cut");
  if (place > 0) card.scrollIntoView({ block: "start" });
  if (place > 0 || problem) pointOut(problem ?? card);
}
