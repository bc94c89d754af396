// Finding one's way in the inspector: the address, the filter, following, and problems.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Chat, isInSight, serve, shown, visit } from "./support.mjs";

test("the address holds the place among hundreds, and Back works", async (t) => {
  const fake = await serve(t);
  for (let number = 1; number <= 250; number++) {
    const url = number % 5 === 0 ? await fake.sandbox({ otherwise: [{ say: "Hi." }] }) : fake.url;
    await new Chat(url, { tools: [] }).say(`Number ${number}.`);
  }
  const open = async (page, title) => {
    await page.getByRole("searchbox").fill(title);
    await (await shown(page, ".conversation", title)).click();
    await shown(page, "#reader h2", title);
  };
  let address;
  await visit(fake.inspector, async (page) => {
    await open(page, "Number 5.");
    await page.getByRole("searchbox").fill("");
    address = page.url();
    await page.getByText("Show older").click();
    await (await shown(page, ".conversation", "Number 111.")).click();
    await page.reload();
    await shown(page, "#reader h2", "Number 111.");
    assert.ok(await isInSight(page.locator('[aria-current="true"]')));
    await page.goBack();
    await shown(page, "#reader h2", "Number 5.");
    await page.goBack();
    await page.getByRole("checkbox", { name: "Follow the newest", checked: true }).waitFor();
    await shown(page, "#reader h2", "Number 250.");
  });
  await visit(address, async (page) => {
    await shown(page, "#reader h2", "Number 5.");
    await page.evaluate(() => location.assign("#sandbox=default&request=9999"));
    await shown(page, "#gone", "does not have the request");
  });
});

test("the filter searches all that was sent and served", async (t) => {
  const fake = await serve(t);
  const steps = [{ advisor: { advice: "Mind the ocelot." } }, { say: "Ask the narwhal." }];
  const chat = new Chat(await fake.sandbox({ otherwise: steps }), { system: "You are a heron." });
  await chat.say(`${"Long words. ".repeat(30)}Zebra.`);
  await chat.say('Now the "quokka".');
  await new Chat(fake.url).say("Something else.");
  await visit(fake.inspector, async (page) => {
    await shown(page, ".conversation", "Long words.");
    for (const word of ["zebra", "Ocelot", "narwhal", "heron", '"quokka"']) {
      await page.getByRole("searchbox").fill(word);
      assert.match((await page.locator(".conversation .title").allTextContents()).join("|"), /^Long[^|]*$/);
    }
    await page.locator(".conversation").click();
    assert.match(page.url(), /request=2/);
    await page.getByRole("searchbox").fill("axolotl");
    await shown(page, "#sandboxes", "Nothing matches");
  });
});

test("following goes to the latest request, whichever sandbox has it", async (t) => {
  const fake = await serve(t);
  const urls = [fake.url, fake.url, await fake.sandbox({ otherwise: [{ say: "Hi." }] })];
  const chats = urls.map((url) => new Chat(url));
  const round = async (order) => {
    for (const at of order) await chats[at].say(`Chat ${at}.`);
    return `Chat ${order.at(-1)}.`;
  };
  const latest = await round([2, 1, 0]);
  await visit(fake.inspector, async (page) => {
    await shown(page, "#reader h2", latest);
    await shown(page, "#reader h2", await round([0, 2, 1]));
    await shown(page, "#reader h2", await round([1, 0, 2]));
  });
});

test("requests to no sandbox show, and so does a sandbox that was deleted at once", async (t) => {
  const fake = await serve(t);
  await new Chat(`${fake.url}/s/nowhere`).say("Anybody there?");
  const url = await fake.sandbox({ otherwise: [{ say: "Briefly." }] });
  await new Chat(url).say("A short life.");
  const route = `${fake.inspector}sandboxes/${url.split("/s/")[1]}`;
  await fetch(route, { method: "DELETE" });
  assert.equal((await fetch(`${route}/transcript`)).status, 404);
  await visit(fake.inspector, async (page) => {
    await shown(page, ".served", "Briefly.");
    await shown(page, ".notice", "deleted");
    await (await shown(page, ".conversation", "Anybody there?")).click();
    await shown(page, ".fault", "there is no sandbox or script nowhere");
  });
});

test("a click on a problem goes to its place", async (t) => {
  const fake = await serve(t);
  const chat = new Chat(fake.url, { tools: [] });
  for (let turn = 1; turn <= 70; turn++) {
    chat.settings.max_tokens = turn === 9 ? -1 : 100;
    await chat.say(`Turn ${turn}.`);
  }
  await visit(fake.inspector, async (page) => {
    await shown(page, ".exchange", "Turn 70.");
    await page.locator(".conversation .chip.bad").click();
    const fault = await shown(page, '[data-number="9"] .fault', "max_tokens");
    assert.ok(await isInSight(fault));

    await page.locator("#reader .problems").scrollIntoViewIfNeeded();
    assert.equal(await isInSight(fault), false);
    await page.locator("#reader .problems button").click();
    assert.ok(await isInSight(fault));
  });
});

test("a base URL that is opened in a browser leads to the inspector, and is no request", async (t) => {
  const fake = await serve(t);
  for (const url of [fake.url, `${fake.url}/v1`, await fake.sandbox({ otherwise: [{ say: "Hi." }] })]) {
    await visit(url, (page) => shown(page, "#welcome", "Waiting for the first request"));
  }
  assert.equal((await fetch(fake.url)).status, 401);
});
