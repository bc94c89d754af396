// Reads and words values. A request may hold anything anywhere, so nothing here trusts a type.

export function isBranch(value) {
  return typeof value === "object" && value !== null;
}

export function asList(value) {
  return Array.isArray(value) ? value : [];
}

export function asText(value) {
  return typeof value === "string" ? value : (JSON.stringify(value) ?? "");
}

export function excerpt(text, length) {
  return text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text;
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

/** JSON if the text is JSON, and else the text. */
export function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
