// Polls the server and draws the page.

import { setText } from "../view/dom.js";
import { Reader } from "./reader.js";
import { Sidebar } from "./sidebar.js";
import { Store } from "./store.js";

const POLL_MS = 400;

const follow = document.getElementById("follow");
const store = new Store();
const reader = new Reader();
const sidebar = new Sidebar({ onSelect: pin, onChange: drawPage });
/** What is being read, and what was last added to. Each is `{ sandbox, conversation }`. */
let selection;
let newest;
/** What the address named when the page was loaded, until it has been read. */
let bookmark = new URLSearchParams(location.hash.slice(1));

function pin(chosen) {
  selection = chosen;
  bookmark = null;
  follow.checked = false;
  const place = { sandbox: chosen.sandbox.id, request: chosen.conversation.exchanges[0].number };
  history.replaceState(null, "", `#${new URLSearchParams(place)}`);
  drawPage();
}

function drawPage() {
  if (follow.checked || !selection) selection = newest;
  document.getElementById("welcome").hidden = Boolean(selection);
  for (const part of document.querySelectorAll("nav, main")) part.hidden = !selection;
  sidebar.draw(store.sandboxes, selection);
  if (selection) reader.draw(selection, follow.checked);
}

function openBookmark(sandbox) {
  const isMarked = ({ number }) => number === Number(bookmark.get("request"));
  const conversation = sandbox?.conversations.all.find(({ exchanges }) => exchanges.some(isMarked));
  if (conversation) pin({ sandbox, conversation });
  else if (!sandbox || sandbox.read >= sandbox.total) bookmark = null;
}

async function readNews() {
  await store.list(selection?.sandbox);
  const bookmarked = store.sandboxes.find(({ id }) => id === bookmark?.get("sandbox"));
  const listed = sidebar.listed(store.sandboxes, bookmarked ?? selection?.sandbox);
  for (const sandbox of listed.filter(({ isClosed }) => !isClosed).reverse()) {
    const conversation = await sandbox.catchUp(follow.checked ? null : selection?.conversation);
    if (conversation) newest = { sandbox, conversation };
  }
  if (bookmark) openBookmark(bookmarked);
  if (selection && !selection.sandbox.isClosed) await selection.sandbox.rereadStreams(selection.conversation);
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
  document
    .querySelector("main")
    .addEventListener(type, () => follow.checked && pin(selection), { passive: true });
}
follow.addEventListener("change", () => {
  if (follow.checked) history.replaceState(null, "", location.pathname);
  drawPage();
});
showWelcome();
poll();
