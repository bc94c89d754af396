// How the inspector keeps up with a server.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { test } from "node:test";
import { Chat, serve, shown, visit } from "./support.mjs";

/** Chromium logs each poll of a server that is down, or of a sandbox that has just gone. */
const FAILED_POLL = /^Failed to load resource/;

test("the empty page's command works, and its conversation arrives live", async (t) => {
  const fake = await serve(t);
  await visit(fake.inspector, async (page) => {
    await shown(page, "#welcome", `ANTHROPIC_BASE_URL=${fake.url}`);
    execSync(await page.locator("#curl").textContent(), { stdio: "pipe" });
    await shown(page, ".served", "Consults the advisor");
    assert.equal(await page.locator("#welcome").isVisible(), false);
    await new Chat(fake.url).say("A newer one.");
    await shown(page, "#reader h2", "A newer one.");
  });
});

test("interleaved conversations are told apart, and a reader is left in peace", async (t) => {
  const fake = await serve(t);
  const [first, twin, other] = [new Chat(fake.url), new Chat(fake.url), new Chat(fake.url, { tools: [] })];
  for (const turn of ["Start.", "Go on.", "More."]) {
    for (const chat of [first, twin]) await chat.say(turn);
    await other.say(`Other: ${turn}`);
  }
  await visit(fake.inspector, async (page) => {
    const items = page.locator(".conversation");
    await shown(page, "#sandboxes h2", "9 requests");
    assert.equal(await items.filter({ hasText: "3 requests" }).count(), 3);
    assert.deepEqual(await page.locator(".step.user .words").allTextContents(), [
      "Other: Start.",
      "Other: Go on.",
      "Other: More.",
    ]);

    await page.getByText("Request JSON").first().click();
    await page.locator("main").evaluate((main) => main.scrollTo(0, 150));
    await other.say("Other: Last.");
    await new Chat(fake.url).say("A newer one.");
    await shown(page, ".conversation", "A newer one.");
    await shown(page, ".step.user", "Other: Last.");
    assert.equal(await page.locator("footer > details[open]").count(), 1);
    assert.equal(await page.locator("main").evaluate((main) => main.scrollTop), 150);

    await page.reload();
    await shown(page, "#reader h2", "Other: Start.");
    await items.nth(1).press("ArrowUp");
    await shown(page, "#reader h2", "A newer one.");
    await page.getByLabel("Follow the newest").check();
    await other.say("Other: Followed.");
    await shown(page, ".step.user", "Other: Followed.");
    await page.getByRole("searchbox").fill("other:");
    assert.equal(await items.count(), 1);
  });
});

test("a reset or a restart closes a sandbox, and what was read stays", async (t) => {
  const fake = await serve(t);
  await new Chat(fake.url).say("Before the reset.");
  const check = async (page) => {
    await (await shown(page, ".conversation", "Before the reset.")).click();
    await fetch(`${fake.inspector}sandboxes/default`, { method: "DELETE" });
    await new Chat(fake.url).say("After the reset.");
    await shown(page, ".conversation", "After the reset.");
    await shown(page, ".notice", "deleted or reset");

    await fake.stop();
    await shown(page, "#status", "no server");
    await serve(t, [], new URL(fake.url).port);
    await new Chat(fake.url).say("After the restart.");
    await shown(page, ".conversation", "After the restart.");
    await shown(page, "#status", "live");
    await shown(page, "#reader h2", "Before the reset.");
    await shown(page, ".notice", "no longer has this sandbox");
    assert.equal(await page.locator("#sandboxes h2", { hasText: "closed" }).count(), 2);
  };
  await visit(fake.inspector, check, { tolerated: FAILED_POLL });
});

test("of many conversations only the newest are drawn, and dropped ones are owned up to", async (t) => {
  const fake = await serve(t);
  for (let number = 1; number <= 250; number++)
    await new Chat(fake.url, { tools: [] }).say(`Number ${number}.`);
  await visit(fake.inspector, async (page) => {
    await shown(page, "#reader h2", "Number 250.");
    assert.equal(await page.locator(".conversation").count(), 30);
    await page.getByText("Show older (220 left)").click();
    assert.equal(await page.locator(".conversation").count(), 120);

    // Filling a real transcript takes 64 MB, so the count is raised on its way to the page.
    await page.route("**/transcript?*", async (route) => {
      await route.fulfill({ json: { ...(await (await route.fetch()).json()), dropped: 245 } });
    });
    await new Chat(fake.url).say("Number 251.");
    await shown(page, ".notice", "oldest 245 requests");
    assert.equal(await page.locator(".conversation").count(), 6);
  });
});
