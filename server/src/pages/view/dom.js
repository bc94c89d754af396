// Builds elements. Text only ever becomes a text node, so nothing that a page shows can be markup.

const LONGEST_TEXT = 1200;

/** `el("p.note", { title: "…" }, "text", child)`. Attributes are optional, and empty children are left out. */
export function el(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  for (const child of parts.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

export function chip(text, tone = "") {
  return el(`span.chip.${tone}`, text);
}

/** A `details` element whose content is built when it is first opened. */
export function fold(selector, summary, build, open = false) {
  const details = el(`details${selector}`, el("summary", summary));
  const fill = () => details.childElementCount === 1 && details.append(el("div.folded", build()));
  // The click comes before the element opens, so no empty frame is drawn. Find-in-page only toggles.
  details.firstChild.addEventListener("click", fill);
  details.addEventListener("toggle", fill);
  details.open = open;
  if (open) fill();
  return details;
}

/** A button that gives its place, and the focus, to what `build` makes. */
export function reveal(label, build) {
  const click = () => {
    const revealed = el("span.revealed", { tabindex: -1 }, build());
    button.replaceWith(revealed);
    revealed.focus({ preventScroll: true });
  };
  const button = el("button.more", { click }, label);
  return button;
}

/** Draws the first items, and a button for each further batch. */
export function batched(items, draw, size = 100) {
  const rest = items.slice(size);
  const more = () => reveal(`Show more (${rest.length} left)`, () => batched(rest, draw, size));
  return [items.slice(0, size).map((item) => draw(item)), rest.length > 0 && more()];
}

export function clamped(text, length = LONGEST_TEXT) {
  if (text.length <= length * 1.2) return text;
  const end = text.codePointAt(length - 1) > 0xffff ? length + 1 : length;
  return [text.slice(0, end), reveal(`… ${text.length - end} more characters`, () => text.slice(end))];
}

/** One of our own sentences, with its `code` spans set as code. */
export function prose(text) {
  return text.split(/`([^`]*)`/).map((part, index) => (index % 2 ? el("code", part) : part));
}

/** A description list of the entries that have a value. */
export function facts(entries) {
  const given = Object.entries(entries).filter(([, value]) => value);
  return el(
    "dl.facts",
    given.map(([term, value]) => [el("dt", term), el("dd", value)]),
  );
}

/** Gives a parent these children, and leaves alone those in place, so that they keep focus and scroll. */
export function arrange(parent, children) {
  const wanted = new Set(children.filter(Boolean));
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of wanted) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/** Scrolls to an element, and outlines it for a moment. */
export function pointOut(element) {
  element.scrollIntoView({ block: "nearest" });
  const outlines = ["2px solid var(--executor)", "2px solid transparent"];
  element.animate({ outline: outlines }, { duration: 1500, easing: "ease-in" });
}

/** Sets an element's text only if it differs, which would otherwise end a selection in it. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
