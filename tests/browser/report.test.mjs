// `mockvisor report`: the command and its page.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { MARKUP, overflowsSideways, shown, visit } from "./support.mjs";

const folder = mkdtempSync(join(tmpdir(), "mockvisor-report-"));
after(() => rmSync(folder, { recursive: true }));

function mockvisor(...words) {
  return spawnSync(process.env.MOCKVISOR, words, { cwd: folder, encoding: "utf8" });
}

function save(name, value) {
  writeFileSync(join(folder, name), JSON.stringify(value));
  return name;
}

function pageOf(name, ...reports) {
  const { status, stderr } = mockvisor("report", ...reports, "--out", name);
  assert.equal(status, 0, stderr);
  return pathToFileURL(join(folder, name)).href;
}

function cell(page, check, column) {
  return page
    .locator("tr", { has: page.getByText(check, { exact: true }) })
    .locator("button")
    .nth(column);
}

const advised = { steps: [{ advisor: { advice: "Sealed advice." } }, { say: "Done." }] };
const cases = [
  save("two-turns.json", { turns: [advised, { steps: [{ say: "Again." }] }] }),
  save("markup.json", { about: MARKUP, turns: [{ user: MARKUP, steps: [{ say: MARKUP }] }] }),
];
const reports = ["1", "2"].map((version) => {
  const known = version === "2" ? ["--known-failures", "known.txt", "--write-known-failures"] : [];
  const adapter = [process.execPath, resolve("careless-adapter.mjs"), version, MARKUP];
  const { status, stderr } = mockvisor(
    "run",
    ...cases,
    ...known,
    "--json",
    `${version}.json`,
    "--",
    ...adapter,
  );
  assert.equal(status, version === "1" ? 1 : 0, stderr);
  return `${version}.json`;
});
const finding = { check: `later|${MARKUP}`, level: "should", message: MARKUP };
const minimal = save("minimal.json", {
  client: { name: "bare", version: "0.1" },
  cases: [{ id: MARKUP, verdict: "warn", findings: [finding] }],
});

test("each report is a column, and each grade has its own words and sign", async () => {
  await visit(pageOf("grades.html", ...reports, minimal), async (page) => {
    const names = [`careless ${MARKUP} †`, `careless ${MARKUP} †`, "bare"];
    assert.deepEqual(await page.locator(".client b").allTextContents(), names);
    assert.deepEqual(await page.locator(".client code").allTextContents(), ["1", "2", "0.1"]);
    for (const [check, column, words, sign] of [
      ["server-blocks-kept", 0, "fails in 1 case", "✕ 1"],
      ["server-blocks-kept", 1, "passes in 1 case", "✓"],
      ["server-blocks-kept", 2, "not exercised", "–"],
      ["text-reported", 1, "known failure in 1 case", "✕ 1"],
      [finding.check, 2, "warning in 1 case", "! 1"],
    ]) {
      const button = cell(page, check, column);
      assert.equal((await button.getAttribute("aria-label")).split(": ").at(-1), words);
      assert.equal(await button.textContent(), sign);
    }
    const border = (column) =>
      cell(page, "text-reported", column).evaluate(
        (button) => getComputedStyle(button.firstChild).borderStyle,
      );
    assert.deepEqual([await border(0), await border(1)], ["solid", "dashed"]);

    await cell(page, finding.check, 2).click();
    await shown(page, "dialog", "has no such check");
    assert.equal(await page.locator(".case > summary > code").textContent(), MARKUP);
  });
});

test("a cell opens the exchange with the fault marked, by keyboard or by link", async () => {
  await visit(pageOf("marked.html", ...reports), async (page) => {
    await page.locator('.matrix [tabindex="0"]').focus();
    for (const key of ["ArrowRight", "ArrowLeft", "Enter"]) await page.keyboard.press(key);
    await shown(page, "dialog h2", "server-blocks-kept");
    await shown(page, '[data-number="2"] .fault .marked', "advisor_tool_result");
    await shown(page, ".fault .facts", /Expected.*server_tool_use.*Fix/);
    await shown(page, ".rerun", "mockvisor run two-turns.json");
    await page.getByText("1 earlier request").click();
    await shown(page, '[data-number="1"] .advice', "Sealed advice.");

    await page.reload();
    await shown(page, "dialog h2", "server-blocks-kept");
    await page.setViewportSize({ width: 380, height: 700 });
    assert.equal(await overflowsSideways(page, ".cases"), false);
    await page.keyboard.press("Escape");
    await page.locator("dialog").waitFor({ state: "hidden" });
  });
});

test("a fault in the client's report is marked there, and markup stays text", async () => {
  await visit(`${pageOf("reported.html", ...reports)}#check=text-reported&client=1`, async (page) => {
    await shown(page, ".fault .marked", /^text"&lt;\/script>/);
    assert.equal(await page.locator(".step.user .words").textContent(), MARKUP);
    assert.equal(await page.locator(".step.executor .words").textContent(), MARKUP);
    assert.equal(
      (await (await shown(page, "dialog pre", "Logged")).textContent()).trim(),
      `Logged: ${MARKUP}`,
    );
  });
});

test("Markdown lists only the checks with findings, and escapes what reports say", () => {
  const lines = mockvisor("report", "--markdown", ...reports, minimal).stdout.split("\n");
  assert.match(lines[0], /^\| Check \| careless \\<\/script\\>.* 1 † \| careless .* 2 † \| bare 0\.1 \|$/);
  assert.deepEqual(lines.slice(1, 4), [
    "|---|:-:|:-:|:-:|",
    "| `server-blocks-kept` | **1 fail** | ✓ | – |",
    "| `text-reported` | **1 fail** | 1 known | – |",
  ]);
  assert.match(lines[4], /^\| later\\\|\\<.* \| – \| – \| 1 warn \|$/);
  assert.equal(lines[5], "");
});

test("with no -o the page gets a default name, which is said", () => {
  assert.equal(mockvisor("report", minimal).stderr, "Wrote mockvisor-report.html\n");
  assert.match(readFileSync(join(folder, "mockvisor-report.html"), "utf8"), /^<!doctype html>/);
});

test("a file that is no report gets an error that names it", () => {
  const client = { name: "bare", version: "1" };
  for (const [words, problem] of [
    [["absent.json"], /absent\.json: there is no such file/],
    [[cases[0]], /two-turns\.json: missing field `client`.*mockvisor run --json/],
    [[save("bad.json", { client, cases: [{ id: "c", verdict: "fine" }] })], /bad\.json: cases\[0\]\.verdict/],
    [[save("newer.json", { format: 99, client, cases: [] })], /newer\.json: .*newer Mockvisor/],
    [[minimal, "-o", minimal], /minimal\.json is one of the reports/],
  ]) {
    const { status, stderr } = mockvisor("report", ...words);
    assert.equal(status, 2);
    assert.match(stderr, problem);
  }
});
