// The official TypeScript SDKs' client for each cloud platform. `run-node` starts the fake.
//
// A client that is given no credentials looks for real ones, and may ask a cloud's metadata address.
// So each row passes the options with which its client's source skips that search.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { describe, test } from "node:test";
import { AnthropicAws } from "@anthropic-ai/aws-sdk";
import { AnthropicBedrock, AnthropicBedrockMantle } from "@anthropic-ai/bedrock-sdk";
import { AnthropicFoundry } from "@anthropic-ai/foundry-sdk";
import { AnthropicGoogleCloud } from "@anthropic-ai/google-cloud-sdk";
import { AnthropicVertex } from "@anthropic-ai/vertex-sdk";

const [server, docsPage] = [process.env.FAKE_URL, process.env.DOCS_PAGE];
assert.match(server, /^http:\/\/127\.0\.0\.1:\d+$/);

const model = "claude-haiku-4-5";
const bedrockModel = "global.anthropic.claude-haiku-4-5-20251001-v1:0";
const workspace = { workspaceId: "wrkspc_1" };
const bearer = { apiKey: "dummy", awsRegion: "us-east-1" };
const accessKey = { awsAccessKey: "AKIDDUMMY", awsRegion: "us-east-1" };
const signed = { ...accessKey, awsSecretAccessKey: "dummy" };
const authClient = { getRequestHeaders: async () => new Headers({ authorization: "Bearer dummy" }) };

// The platform's name in a transcript, its client, a model, and credentials.
const CLIENTS = [
  ["aws", AnthropicAws, model, { ...signed, ...workspace }],
  ["aws", AnthropicAws, model, { ...bearer, ...workspace }],
  [
    "google-cloud",
    AnthropicGoogleCloud,
    model,
    { bearerTokenProvider: async () => "dummy", project: "p", ...workspace },
  ],
  ["foundry", AnthropicFoundry, model, { apiKey: "dummy" }],
  ["bedrock-mantle", AnthropicBedrockMantle, `anthropic.${model}`, signed],
  ["bedrock-mantle", AnthropicBedrockMantle, `anthropic.${model}`, bearer],
  ["bedrock", AnthropicBedrock, bedrockModel, { ...accessKey, awsSecretKey: "dummy" }],
  ["bedrock", AnthropicBedrock, bedrockModel, bearer],
  ["vertex", AnthropicVertex, `${model}@20251001`, { authClient, projectId: "p", region: "global" }],
];

async function sandbox(script) {
  const created = await fetch(`${server}/_mock/sandboxes`, { method: "POST", body: JSON.stringify(script) });
  const baseURL = (await created.json()).base_url;
  async function platforms() {
    const transcript = await fetch(`${baseURL.replace("/s/", "/_mock/sandboxes/")}/transcript`);
    return (await transcript.json()).exchanges.map((exchange) => exchange.request.platform?.name);
  }
  return { baseURL, platforms };
}

for (const [platform, Client, model, credentials] of CLIENTS) {
  const question = { model, messages: [{ role: "user", content: "Hello" }] };
  const request = { ...question, max_tokens: 2048 };
  async function playing(steps, wire = {}) {
    const { baseURL, platforms } = await sandbox({ otherwise: steps, wire });
    return { client: new Client({ baseURL, maxRetries: 0, ...credentials }), platforms };
  }

  describe(`${platform} with ${Object.keys(credentials)[0]}`, () => {
    for (const gzip of [false, true]) {
      test(`messages, streams and counts work${gzip ? " when they are compressed" : ""}`, async () => {
        const { client, platforms } = await playing([{ say: "Héllo there." }], { gzip });
        const { data: whole, response } = await client.messages.create(request).withResponse();
        assert.equal(response.headers.get("content-encoding"), gzip ? "gzip" : null);
        const streamed = await client.messages.stream(request).finalMessage();
        assert.deepEqual([whole.content[0].text, streamed.content[0].text], ["Héllo there.", "Héllo there."]);
        assert.equal((await client.messages.countTokens(question)).input_tokens, whole.usage.input_tokens);
        assert.deepEqual(await platforms(), [platform, platform, platform]);
      });
    }

    test("the advisor is offered or refused", async () => {
      const { client } = await playing([{ advisor: { advice: "Keep it simple." } }, { say: "Done." }]);
      const consulting = client.beta.messages.create({
        ...request,
        tools: [{ type: "advisor_20260301", name: "advisor", model: "claude-opus-4-8" }],
        betas: ["advisor-tool-2026-03-01"],
      });
      if (["aws", "google-cloud"].includes(platform)) {
        assert.equal((await consulting).content[1].content.text, "Keep it simple.");
      } else {
        await assert.rejects(consulting, { status: 400, message: /advisor_20260301' is not supported/ });
      }
    });

    test("an overload has the platform's status", async () => {
      const { client } = await playing([{ fail: { status: 529 } }]);
      await assert.rejects(client.messages.create(request), { status: platform === "bedrock" ? 503 : 529 });
    });

    test("an error in a stream is thrown", async () => {
      const { client } = await playing([{ say: "Half." }, { cut: { how: "error" } }]);
      await assert.rejects(client.messages.stream(request).finalMessage(), /Overloaded/);
    });
  });
}

test("the example in the docs runs", async () => {
  const { baseURL, platforms } = await sandbox({ otherwise: [{ say: "Hi." }] });
  const [, example] = readFileSync(docsPage, "utf8").match(/```js\n(.*?)```/s);
  assert.ok(example.includes("authClient") && example.includes("http://127.0.0.1:4010"));
  const file = new URL("example.mjs", import.meta.url);
  writeFileSync(file, example.replace("http://127.0.0.1:4010", baseURL));
  await import(file);
  assert.deepEqual(await platforms(), ["vertex"]);
});
