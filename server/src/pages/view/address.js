// The part of the address after `#` holds a page's place, so that reloading, sharing and Back all work.

/** The place, as an object of texts. */
export function readPlace() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** Entries with no value are left out. */
export function addressOf(place) {
  return `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value))}`;
}

/** Makes a step that Back undoes. */
export function pushPlace(place) {
  if (addressOf(place) !== addressOf(readPlace())) history.pushState(null, "", addressOf(place));
}

/** For a change that is too small for a step of its own, such as a letter in a search. */
export function amendPlace(changes) {
  history.replaceState(null, "", addressOf({ ...readPlace(), ...changes }));
}
