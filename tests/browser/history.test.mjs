// The inspector tells conversations apart, and shows truly what was sent and how far a reply got.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Chat, send, serve, shown, visit } from "./support.mjs";

const BASH = { name: "run_bash", input_schema: { type: "object" } };

/** The user's words in each conversation, oldest first. It fails if any has a mark of loss or change. */
async function unmarkedConversations(page) {
  const all = [];
  for (const conversation of await page.locator(".conversation").all()) {
    await conversation.click();
    assert.equal(await page.locator(".step.lost, .step.changed").count(), 0);
    all.push((await page.locator(".step.user .words").allTextContents()).join(" "));
  }
  return all.sort();
}

for (const [kind, tools] of [
  ["words alone", []],
  ["ids", undefined],
]) {
  test(`conversations that start alike stay apart, with replies of ${kind}`, async (t) => {
    const fake = await serve(t);
    const settings = tools ? { tools } : {};
    const chats = [0, 1, 2].map(() => new Chat(fake.url, settings));
    for (const chat of chats) await chat.say("Hi.");
    for (const at of [0, 2, 1, 1, 0, 2, 0]) await chats[at].say(`${at}.`);
    // One has more in its first message, and one branches off from another.
    await new Chat(fake.url, settings).say(["Hi.", "More."].map((text) => ({ type: "text", text })));
    const branch = new Chat(fake.url, settings);
    branch.messages = chats[1].messages.slice(0, 2);
    await branch.say("Branch.");

    await visit(fake.inspector, async (page) => {
      await shown(page, "#sandboxes h2", "12 requests");
      const expected = ["Hi. 0. 0. 0.", "Hi. 1. 1.", "Hi. 2. 2.", "Hi. Branch.", "Hi. More."];
      assert.deepEqual(await unmarkedConversations(page), expected);
    });
  });
}

test("a block that comes back changed is marked, and one that only gains a null or a cache mark is not", async (t) => {
  const fake = await serve(t);
  const steps = [
    { say: "Let me look." },
    { advisor: { advice: "List first." } },
    { tool: { name: "run_bash", input: { command: "ls", depth: null } } },
    { say: "Done." },
  ];
  const edits = {
    Text: [([text]) => Object.assign(text, { text: "Let me see." }), /Changed at text.*look.*see/],
    Input: [(blocks) => delete blocks[3].input.depth, /Changed at input\.depth.*null.*nothing/],
    Id: [(blocks) => Object.assign(blocks[1], { id: "srvtoolu_other" }), /Changed at id.*srvtoolu_other/],
    Blob: [(blocks) => Object.assign(blocks[2].content, { encrypted_content: "x" }), /not in the transcript/],
    Order: [(blocks) => blocks.splice(1, 2, blocks[2], blocks[1]), /out of order/],
    Harmless: [([text]) => Object.assign(text, { citations: null, cache_control: { type: "ephemeral" } })],
  };
  for (const [name, [edit]] of Object.entries(edits)) {
    const chat = new Chat(await fake.sandbox({ otherwise: steps }));
    chat.settings.tools.push(BASH);
    const { content } = await chat.say(`${name} test.`);
    edit(content);
    await chat.say([{ type: "tool_result", tool_use_id: content.at(-1).id, content: "ok" }]);
  }
  await visit(fake.inspector, async (page) => {
    for (const [name, [, mark]] of Object.entries(edits)) {
      await (await shown(page, ".conversation", `${name} test.`)).click();
      await shown(page, "#reader > header", "2 requests");
      if (mark) await shown(page, ".step.changed", mark);
      assert.equal(await page.locator(".step.changed").count(), mark ? 1 : 0, name);
      assert.equal(await page.locator(".step.lost").count(), 0, name);
    }
  });
});

test("advice that was served is opened in any conversation that sends it back", async (t) => {
  const fake = await serve(t);
  const url = await fake.sandbox({ otherwise: [{ advisor: { advice: "Go left." } }, { say: "Done." }] });
  const chat = new Chat(url);
  await chat.say("Start.");
  const branch = new Chat(url);
  branch.messages = [...chat.messages];
  await chat.say("Go on.");
  await branch.say("Branch.");
  await visit(fake.inspector, async (page) => {
    await shown(page, ".step.user", "Branch.");
    await shown(page, ".sent .advice", "Go left.");
  });
});

test("a client that hangs up is shown leaving, where it did", async (t) => {
  const fake = await serve(t, [], 0, 1);
  const ask = async (script, content, stream) => {
    const leave = new AbortController();
    const url = await fake.sandbox(script);
    const body = { ...new Chat(url).settings, stream, messages: [{ role: "user", content }] };
    const answer = send(`${url}/v1/messages`, body, { signal: leave.signal });
    answer.catch(() => {});
    return { answer, leave };
  };
  const readUntil = async ({ answer }, words) => {
    const reader = (await answer).body.pipeThrough(new TextDecoderStream()).getReader();
    for (let text = ""; !text.includes(words); ) text += (await reader.read()).value;
  };
  const slow = {
    otherwise: [{ say: "Hm." }, { advisor: { advice: "Late.", takes_ms: 9e6 } }, { say: "End." }],
  };
  const paced = {
    wire: { tokens_per_second: 5 },
    otherwise: [{ say: `Once upon ${"a time ".repeat(900)}` }],
  };

  await visit(fake.inspector, async (page) => {
    for (const [script, title, words, place] of [
      [slow, "In the wait.", "server_tool_use", "hung up during this wait"],
      [paced, "In the text.", "Once upon", /hung up inside the block above, after Once upon/],
      [slow, "Unstreamed.", undefined, "hung up before it had the response"],
    ]) {
      const asked = await ask(script, title, Boolean(words));
      if (words) await readUntil(asked, words);
      await shown(page, "#reader h2", title);
      assert.equal(await page.locator(".step.cut").count(), 0);
      asked.leave.abort();
      await shown(page, ".step.cut", place);
      if (script === slow) await shown(page, ".unsent", "End.");
      await shown(await shown(page, ".conversation", title), ".chip", "client left");
    }

    const brief = await ask({ otherwise: [{ wait: 20 }, { say: "Whole." }] }, "To the end.", true);
    await (await brief.answer).text();
    await shown(page, ".served", "Whole.");
    assert.equal(await page.locator(".step.cut").count(), 0);
  });
});

test("long numbers keep their digits, and right-to-left text its order", async (t) => {
  const fake = await serve(t);
  const numbers = ["9007199254740993", "-123456789012345678901234567890", "0.1234567890123456789012"];
  const input = { n: "NUMBERS" };
  const messages = [
    { role: "user", content: "שלום world!" },
    { role: "assistant", content: [{ type: "tool_use", id: "toolu_1", name: "run_bash", input }] },
    { role: "user", content: [{ type: "tool_result", tool_use_id: "toolu_1", content: "ok" }] },
  ];
  const json = JSON.stringify({ model: "claude-sonnet-5", max_tokens: 99, tools: [BASH], messages });
  await send(`${fake.url}/v1/messages`, {}, { body: json.replace('"NUMBERS"', `[${numbers}]`) });
  await visit(fake.inspector, async (page) => {
    await shown(page, ".step.tool", `{"n":[${numbers}]}`);
    for (const selector of ["#reader h2", ".conversation .title", ".step.user .words"]) {
      const lefts = await page.locator(selector).evaluate(({ firstChild: text }) =>
        [0, 5, 10].map((at) => {
          const range = new Range();
          range.setStart(text, at);
          range.setEnd(text, at + 1);
          return range.getBoundingClientRect().left;
        }),
      );
      assert.ok(lefts[0] > lefts[1] && lefts[1] > lefts[2], `${selector}: ${lefts}`);
    }
  });
});
