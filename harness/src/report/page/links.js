// The ways out of a finding: a link to its place in the report, and its command to copy.

import { addressOf, readPlace } from "../../../../server/src/pages/view/address.js";
import { el } from "../../../../server/src/pages/view/dom.js";

/** The view behind the drawer stays as it is. */
export function linkTo(column, place, ...content) {
  const { view, search, verdict } = readPlace();
  return el("a", { href: addressOf({ view, search, verdict, client: column.name, ...place }) }, content);
}

export function copyable(command) {
  const code = el("code.rerun", command);
  const click = async () => {
    // A page that came over plain HTTP has no clipboard, and then the keyboard does the rest.
    getSelection().selectAllChildren(code);
    const copied = await navigator.clipboard?.writeText(command).then(
      () => true,
      () => false,
    );
    button.textContent = copied ? "Copied" : "Press Ctrl+C";
    setTimeout(() => (button.textContent = "Copy"), 2000);
  };
  const button = el("button.button", { type: "button", "aria-live": "polite", click }, "Copy");
  return el("span.copyable", code, button);
}
