// Polls the server and draws the page. The address says what is read: a request, or else the newest.

import { amendPlace, pushPlace, readPlace } from "../view/address.js";
import { setText } from "../view/dom.js";
import { Reader } from "./reader.js";
import { SaveButtons } from "./saving.js";
import { Sidebar } from "./sidebar.js";
import { Store } from "./store.js";
import { WaitingCards } from "./waiting.js";

const POLL_MS = 400;

const follow = document.getElementById("follow");
const store = new Store();
const reader = new Reader({ onGo: goTo });
const sidebar = new Sidebar({ onGo: goTo, onChange: drawPage });
const saveButtons = new SaveButtons();
const waitingCards = new WaitingCards({ onAnswered: drawPage });
/** What is being read, as `{ sandbox, conversation }`. */
let selection;
/** Whether the address names a request that has yet to be brought into sight. */
let isSeeking = false;

function placeOf(sandbox, request) {
  return { ...readPlace(), sandbox: sandbox.id, opened: sandbox.opened, request };
}

function goTo(sandbox, request) {
  pushPlace(placeOf(sandbox, request));
  openAddress();
}

/** Stays on what is being read, and moves nothing. */
function stopFollowing() {
  follow.checked = false;
  if (selection) pushPlace(placeOf(selection.sandbox, selection.conversation.exchanges.at(-1).number));
}

function openAddress() {
  const place = readPlace();
  isSeeking = Boolean(place.sandbox);
  follow.checked = !isSeeking;
  sidebar.setFilters(place);
  drawPage();
}

function drawPage() {
  const place = readPlace();
  const request = Number(place.request);
  const named = isSeeking ? store.find(place) : undefined;
  const found = named?.conversationWith(request);
  if (found) selection = { sandbox: named, conversation: found };
  else if (follow.checked) selection = store.newest();
  else if (isSeeking) selection = undefined;

  const isGone = isSeeking && !found && store.hasListed && !named?.isBehind();
  const isEmpty = store.sandboxes.length === 0;
  document.getElementById("gone").hidden = !isGone;
  document.getElementById("welcome").hidden = !isEmpty || isGone || !store.hasListed;
  for (const part of document.querySelectorAll("nav, main")) part.hidden = isEmpty && !isGone;
  sidebar.draw(store.sandboxes, selection);
  reader.draw(selection, { isFollowing: follow.checked, goal: found ? request : undefined });
  saveButtons.draw(selection);
  waitingCards.draw(store.waiting(), { isFollowing: follow.checked });
  document.getElementById("interactive").hidden = !store.isInteractive;
  if (found) {
    isSeeking = false;
    sidebar.showSelected();
  }
}

function wantedSandboxes() {
  const first = [store.find(readPlace()), selection?.sandbox];
  return [...first, ...sidebar.wanted(store.sandboxes)].filter(Boolean);
}

async function readNews() {
  await store.list(selection?.sandbox);
  await store.catchUp(wantedSandboxes(), follow.checked ? null : selection?.conversation);
  await selection?.sandbox.rereadStreams(selection.conversation);
}

function showStatus(text, tone, reason = "") {
  const status = document.getElementById("status");
  setText(status, text);
  status.className = `chip ${tone}`;
  status.title = reason;
}

async function poll() {
  await readNews().then(
    () => showStatus("live", "good"),
    (error) => showStatus("no server, retrying", "bad", error.message),
  );
  setTimeout(poll, POLL_MS);
  drawPage();
}

/** Judging a long transcript takes a while, and holds up no poll. `poll` tells if the server is gone. */
async function judgeInTurn() {
  await store.judge(wantedSandboxes()).catch(() => {});
  setTimeout(judgeInTurn, POLL_MS);
}

function showWelcome() {
  const advisor = { type: "advisor_20260301", name: "advisor", model: "claude-opus-5" };
  document.getElementById("variable").textContent = `export ANTHROPIC_BASE_URL=${location.origin}`;
  document.getElementById("curl").textContent = `curl ${location.origin}/v1/messages \\
  -H 'x-api-key: any' -H 'content-type: application/json' \\
  -H 'anthropic-version: 2023-06-01' -H 'anthropic-beta: advisor-tool-2026-03-01' \\
  -d '{"model": "claude-sonnet-5", "max_tokens": 1024,
       "tools": [${JSON.stringify(advisor)}],
       "messages": [{"role": "user", "content": "Build a worker pool."}]}'`;
}

// Whoever starts to read a conversation does not want it taken away.
for (const type of ["pointerdown", "wheel", "keydown"]) {
  const startReading = ({ target }) => {
    const isAnswering = target.closest("#waiting") || (type === "wheel" && store.waiting().length > 0);
    if (follow.checked && !isAnswering) stopFollowing();
  };
  document.querySelector("main").addEventListener(type, startReading, { passive: true });
}
follow.addEventListener("change", () => {
  if (!follow.checked) return stopFollowing();
  pushPlace(sidebar.filters());
  openAddress();
});
document.getElementById("filters").addEventListener("input", () => {
  amendPlace(sidebar.filters());
  drawPage();
});
addEventListener("popstate", openAddress);
showWelcome();
openAddress();
poll();
judgeInTurn();
