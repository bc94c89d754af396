// Reads and words values. A request may hold anything anywhere, so nothing here trusts a type.

export function isBranch(value) {
  return typeof value === "object" && value !== null && !JSON.isRawJSON?.(value);
}

export function asList(value) {
  return Array.isArray(value) ? value : [];
}

export function asText(value) {
  return typeof value === "string" ? value : (JSON.stringify(value) ?? "");
}

export function excerpt(text, length) {
  return text.length > length ? `${text.slice(0, length).replace(/\p{Surrogate}$/u, "")}…` : text;
}

export function digits(number) {
  return number.toLocaleString("en-US");
}

export function counted(number, noun) {
  return `${digits(number)} ${noun}${number === 1 ? "" : "s"}`;
}

export function duration(ms) {
  if (ms < 1000) return `${ms} ms`;
  if (ms < 60_000) return `${Math.round(ms / 100) / 10} s`;
  const seconds = Math.round(ms / 1000);
  return `${Math.floor(seconds / 60)} min${seconds % 60 ? ` ${seconds % 60} s` : ""}`;
}

/** A number that equal texts share, and others all but never do. */
export function fingerprint(text) {
  let low = 0;
  let high = 0;
  for (let at = 0; at < text.length; at++) {
    low = Math.imul(low ^ text.charCodeAt(at), 0x01000193) + 1;
    high = Math.imul(high ^ (high >>> 15) ^ text.charCodeAt(at), 0x5bd1e995);
  }
  return (high >>> 11) * 2 ** 32 + (low >>> 0);
}

/** Like `JSON.parse`, but a number that JavaScript would round keeps its digits. */
export function parseJson(text) {
  const keepDigits = (_key, value, context) => {
    const isRounded =
      typeof value === "number" && context?.source.length > 15 && `${value}` !== context.source;
    return isRounded ? JSON.rawJSON(context.source) : value;
  };
  // A reviver makes parsing several times slower.
  return JSON.parse(text, /[\d.]{16}/.test(text) ? keepDigits : undefined);
}

/** JSON if the text is JSON, and else the text. */
export function parsed(text) {
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}
