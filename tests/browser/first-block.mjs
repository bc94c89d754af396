// A program with a bug for `explore` to find: it takes the first block of a reply for its text.

const response = await fetch(`${process.env.ANTHROPIC_BASE_URL}/v1/messages`, {
  method: "POST",
  headers: { "x-api-key": "any", "content-type": "application/json", "anthropic-version": "2023-06-01" },
  body: JSON.stringify({
    model: "claude-sonnet-5",
    max_tokens: 4096,
    thinking: { type: "adaptive" },
    messages: [{ role: "user", content: "Hello." }],
  }),
});
const { content } = await response.json();
console.log(process.argv[2]);
console.log(`The model says: ${content[0].text}`);
