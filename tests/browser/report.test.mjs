// `mockvisor report`: the command and its page.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { isInSight, MARKUP, overflowsSideways, shown, visit } from "./support.mjs";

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
  await visit(`${pageOf("grades.html", ...reports, minimal)}#view=checks`, async (page) => {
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
        (button) => getComputedStyle(button.querySelector(".badge")).borderStyle,
      );
    assert.deepEqual([await border(0), await border(1)], ["solid", "dashed"]);

    await cell(page, finding.check, 2).click();
    await shown(page, "dialog", "has no such check");
    assert.equal(await page.locator(".case > summary > code").textContent(), MARKUP);
  });
});

test("a cell opens the exchange with the fault marked, by keyboard or by link", async () => {
  await visit(`${pageOf("marked.html", ...reports)}#view=checks`, async (page) => {
    await page.locator('.matrix [tabindex="0"]').first().focus();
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
  await visit(
    `${pageOf("reported.html", ...reports)}#${new URLSearchParams({ client: `careless ${MARKUP}@1`, check: "text-reported" })}`,
    async (page) => {
      await shown(page, ".fault .marked", /^text"&lt;\/script>/);
      assert.equal(await page.locator(".step.user .words").textContent(), MARKUP);
      assert.equal(await page.locator(".step.executor .words").textContent(), MARKUP);
      assert.equal(
        (await (await shown(page, "dialog pre", "Logged")).textContent()).trim(),
        `Logged: ${MARKUP}`,
      );
    },
  );
});

const found = (check, level, more) => ({ check, level, message: `It broke ${check}.`, ...more });
const passing = (id) => ({ id, verdict: "pass", findings: [], exercised: ["text-reported"] });
const failing = (id, ...findings) => ({ ...passing(id), verdict: "fail", findings });
const runOf = (file, ...cases) => save(file, { format: 1, client: { name: "sdk", version: "1" }, cases });
const before = runOf(
  "before.json",
  failing("mended", found("text-reported", "must")),
  passing("broken"),
  failing("still-broken", found("usage-reported", "must")),
  failing("unplayed", found("text-reported", "must")),
);
const afterwards = runOf(
  "after.json",
  passing("mended"),
  failing("broken", found("usage-reported", "must")),
  failing("still-broken", found("usage-reported", "must"), found("usage-reported", "should")),
  { ...failing("warned", found("usage-reported", "should")), verdict: "warn", about: "Counts tokens." },
  { id: "unplayed", verdict: "skip", findings: [], lacks: "threads" },
);
const caseIds = (page) => page.locator(".results .check").allTextContents();

test("cases can be searched and filtered by verdict, and the address keeps both", async () => {
  await visit(pageOf("search.html", afterwards), async (page) => {
    await shown(page, ".verdict", "2 of 4 cases failed");
    await page.getByRole("searchbox").pressSequentially("BROKEN still");
    assert.deepEqual(await caseIds(page), ["still-broken"]);
    await page.getByRole("searchbox").fill("tokens");
    assert.deepEqual(await caseIds(page), ["warned"]);
    await page.getByRole("searchbox").fill("usage-reported");
    await page.getByLabel("Filter by verdict").selectOption("Failures");
    await page.reload();
    assert.deepEqual(await caseIds(page), ["broken", "still-broken"]);
    await page.goBack();
    await shown(page, ".results", "3 of 5 cases");
    await page.getByRole("searchbox").fill("no such words");
    await shown(page, ".results", "No case matches");
  });
});

test("a finding's address names its client, case and check, in any order of columns", async () => {
  let hash;
  await visit(`${pageOf("address.html", afterwards, minimal)}#view=checks`, async (page) => {
    await cell(page, "usage-reported", 0).click();
    await (await shown(page, ".case > summary", "warned")).click();
    hash = new URL(page.url()).hash;
    assert.equal(hash, "#view=checks&client=sdk&check=usage-reported&case=warned");
    await page.goBack();
    await page.locator("dialog").waitFor({ state: "hidden" });
    await page.goForward();
    await shown(page, ".case[open]", "Counts tokens.");
    await page.getByRole("button", { name: "Close" }).click();
    await page.waitForURL((url) => url.hash === "#view=checks");
    await page.goBack();
    await shown(page, ".case[open]", "Counts tokens.");
  });
  await visit(pageOf("reordered.html", minimal, afterwards) + hash, async (page) => {
    await shown(page, "dialog h2", "usage-reported sdk 1");
    assert.deepEqual(await page.locator(".case[open] > summary > code").allTextContents(), ["warned"]);
    await page.evaluate(() => location.assign("#client=nobody&check=usage-reported"));
    await shown(page, "#lost", "does not have");
    assert.equal(await page.locator("dialog").isVisible(), false);
  });
});

test("a report in which all passed says so, and calls no passed check unexercised", async () => {
  assert.equal(mockvisor("run", ...cases, "--json", "good.json", "--snapshots", "s", "--update").status, 0);
  assert.equal(mockvisor("run", ...cases, "--json", "good.json", "--snapshots", "s").status, 0);
  await visit(pageOf("good.html", "good.json"), async (page) => {
    await shown(page, ".verdict.good", /All \d+ cases passed/);
    const passed = ["adapter-answers", "case-valid", "request-sent", "request-valid", "snapshot-matches"];
    for (const check of passed) assert.equal(await cell(page, check, 0).textContent(), "✓", check);
    assert.equal(await cell(page, "pause-resumed", 0).textContent(), "–");
  });
  // The first release's `exec` wrote no list of the checks that it applied.
  const listless = runOf("listless.json", { id: "app", verdict: "pass", findings: [] });
  await visit(pageOf("listless.html", listless), async (page) => {
    await shown(page, ".verdict.good", "The case passed");
    assert.match(await cell(page, "request-valid", 0).getAttribute("aria-label"), /: no finding$/);
  });
});

test("two runs of one client are labelled, and what changed is marked", async () => {
  await visit(`${pageOf("two-runs.html", before, afterwards)}#view=checks`, async (page) => {
    const labels = await page.locator(".client .run").allTextContents();
    assert.deepEqual(labels, ["run 1 · before.json", "run 2 · after.json"]);
    // The case that was skipped is not fixed.
    assert.deepEqual((await page.locator(".since").allTextContents()).sort(), ["1 fixed", "2 new"]);
    await cell(page, "text-reported", 1).click();
    await (await shown(page, ".case", "Fixed since")).getByText("mended").click();
    await shown(page, "dialog h2", "run 1");
    await shown(page, ".case[open]", "It broke text-reported.");
    await page.keyboard.press("Escape");
    await page.waitForURL((url) => url.hash === "#view=checks");
    await page.getByLabel("Filter by verdict").selectOption("Changed");
    assert.deepEqual(await caseIds(page), ["mended", "broken", "still-broken", "unplayed", "warned"]);
    await shown(await shown(page, "tr", "mended"), ".change", "was fail");
  });
});

test("a cell counts its failures and its warnings, and skips have their reasons", async () => {
  await visit(`${pageOf("counts.html", afterwards)}#view=checks`, async (page) => {
    const mixed = cell(page, "usage-reported", 0);
    assert.match(await mixed.getAttribute("aria-label"), /: fails in 2 cases, warning in 2 cases$/);
    assert.deepEqual(await mixed.locator(".count").allTextContents(), ["✕ 1in 2 cases", "! 1in 2 cases"]);
    await page.getByText("1 case skipped").click();
    await (await shown(page, ".skipped", "since the client lacks threads")).getByText("unplayed").click();
    await shown(page, "dialog", "It was not played, since the client lacks threads");
  });
});

test("the page opens on the causes, which the keyboard reaches and whose command it copies", async () => {
  const check = async (page) => {
    await shown(page, ".verdict h2", /^1 of 3 clients fails$/);
    const titles = await page.locator(".causes > section").first().locator("h3 a").allTextContents();
    assert.deepEqual(titles.map((title) => title.split(":")[0]).sort(), [
      "server-blocks-kept",
      "text-reported",
    ]);
    const cause = await shown(page, ".cause", "server-blocks-kept");
    const tabTo = async (target) => {
      for (let tabs = 0; !(await target.evaluate((one) => one === document.activeElement)); tabs++) {
        assert.ok(tabs < 30, "Tab does not reach it");
        await page.keyboard.press("Tab");
      }
      await page.keyboard.press("Enter");
    };
    await tabTo(cause.locator("h3 a"));
    await shown(page, "dialog .fault .marked", "advisor_tool_result");
    await page.keyboard.press("Escape");
    await page.locator("dialog").waitFor({ state: "hidden" });
    await tabTo(cause.getByRole("button", { name: "Copy" }));
    await shown(cause, "button", "Copied");
    const copied = await page.evaluate(() => navigator.clipboard.readText());
    assert.equal(copied, await cause.locator(".rerun").textContent());
    assert.match(copied, /^mockvisor run two-turns\.json/);

    await page.getByRole("button", { name: "Checks" }).click();
    await tabTo(cell(page, finding.check, 2));
    await shown(page, "dialog", "has no such check");
  };
  const permissions = ["clipboard-read", "clipboard-write"];
  await visit(pageOf("causes.html", ...reports, minimal), check, { permissions });
});

test("long file names leave the verdicts in sight, and a narrow window keeps the labels", async () => {
  const name = `${"a_very_long_name_of_a_cassette_".repeat(7)}.json`;
  const request = { model: "claude-sonnet-5", messages: [{ role: "user", content: "No limit." }] };
  assert.equal(mockvisor("check", save(name, request), "--json", "checked.json").status, 1);
  await visit(pageOf("checked.html", "checked.json", "checked.json"), async (page) => {
    for (const width of [1280, 380]) {
      await page.setViewportSize({ width, height: 800 });
      await page.getByRole("button", { name: "Causes" }).click();
      assert.equal(await overflowsSideways(page, "html"), false);
      await page.getByRole("button", { name: "Cases" }).click();
      assert.ok(await isInSight(page.locator(".results .chip").first()), `the verdict at ${width}`);
      assert.ok(await isInSight(page.locator(".client .run").first()), `the label at ${width}`);
      await page.getByRole("button", { name: "Checks" }).click();
      assert.ok(await isInSight(page.locator(".matrix tbody th p").first()), `the check at ${width}`);
    }
  });
});

test("a run of `explore` says what was varied, and stands beside the clean run", async () => {
  const script = save("greeting.json", { otherwise: [{ say: "Good morning to you." }] });
  const program = [process.execPath, resolve("first-block.mjs"), MARKUP];
  const options = ["--only", "thinking@1", "--json", "explored.json"];
  const { status, stderr } = mockvisor("explore", script, ...options, "--", ...program);
  assert.equal(status, 1, stderr);
  await visit(pageOf("explored.html", "explored.json"), async (page) => {
    await shown(page, ".verdict h2", /^1 of \d+ variations? failed$/);
    const cause = await shown(page, ".cause", /Varied.*hinking.*Rerun/s);
    assert.deepEqual(await cause.locator("del").allTextContents(), ["The model says: Good morning to you."]);
    assert.deepEqual(await cause.locator("ins").allTextContents(), ["The model says: undefined"]);
    assert.ok((await cause.locator("pre").first().textContent()).startsWith(MARKUP));

    await cause.locator("h3 a").click();
    const [clean, varied] = await page.locator("dialog .beside .exchange").all();
    await shown(varied, ".chip", "varied");
    assert.deepEqual(
      [await clean.locator(".thinking").count(), await varied.locator(".thinking").count()],
      [0, 1],
    );
    const [left, right] = [await clean.boundingBox(), await varied.boundingBox()];
    assert.ok(left.y === right.y && left.x + left.width <= right.x);
    await page.setViewportSize({ width: 380, height: 700 });
    assert.equal(await overflowsSideways(page, ".cases"), false);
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
    [[save("bad.json", { client, cases: [{ id: "c", verdict: "fine" }] })], /bad\.json: cases\[0\]/],
    [[save("newer.json", { format: 99, client, cases: [] })], /newer\.json: .*newer Mockvisor/],
    [[minimal, "-o", minimal], /minimal\.json is one of the reports/],
  ]) {
    const { status, stderr } = mockvisor("report", ...words);
    assert.equal(status, 2);
    assert.match(stderr, problem);
  }
});
