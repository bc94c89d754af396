// The cards of one run's exchanges.

import { Conversations } from "../../../../server/src/pages/view/conversations.js";
import { batched, chip, fold } from "../../../../server/src/pages/view/dom.js";
import { previousIn } from "../../../../server/src/pages/view/history.js";
import { exchangeCard } from "../../../../server/src/pages/view/transcript.js";
import { counted } from "../../../../server/src/pages/view/values.js";

/** A function that draws the card of any of the run's exchanges. `faultsOn` gives the faults to mark in one. */
export function cardDrawer({ exchanges = [], explored }, faultsOn = () => []) {
  const conversations = new Conversations();
  const before = new Map();
  for (const exchange of exchanges) {
    const joined = conversations.add(exchange).exchanges;
    before.set(exchange, previousIn(joined, joined.length - 1));
  }
  const { served } = conversations;
  return (exchange) => {
    const card = exchangeCard(exchange, {
      previous: before.get(exchange),
      served,
      findings: faultsOn(exchange),
    });
    if (explored?.varied?.includes(exchange.number)) card.querySelector("h3").after(chip("varied", "change"));
    return card;
  };
}

/** The exchanges from the first that `matters` to the last come in sight at once. The others are a click away. */
export function cardsAround(exchanges, card, matters) {
  const first = exchanges.findIndex(matters);
  if (first < 0) return batched(exchanges, card, 20);
  const last = exchanges.findLastIndex(matters);
  const folded = (some, noun) =>
    some.length > 0 && fold(".data", counted(some.length, noun), () => batched(some, card, 20));
  return [
    folded(exchanges.slice(0, first), "earlier request"),
    batched(exchanges.slice(first, last + 1), card, 20),
    folded(exchanges.slice(last + 1), "later request"),
  ];
}
