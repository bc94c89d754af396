// What the JavaScript scripts here share: sandboxes of the fake at FAKE_URL, and a loop over a script's bugs.

export const MODEL = "claude-sonnet-5";
export const CLOSED_EARLY = "[say: This is the whole answer., cut: {how: close, at: middle}]";
export const LARGE_INTEGER = "[tool: {name: look, input: {id: 9007199254740993}}, say: Done.]";
export const CODE_BESIDE_CALL =
  "[together: [server_tool: {name: bash_code_execution, error: unavailable}, tool: {name: look}], say: Done.]";
export const ROUNDED = '{"id":9007199254740992}';

/** The base URL of a new sandbox, which plays these steps in the first turn and says "Next." in the others. */
export async function sandbox(steps, settings = "") {
  const body = `{turns: [steps: ${steps}], otherwise: [say: Next.], ${settings}}`;
  const response = await fetch(`${process.env.FAKE_URL}/_mock/sandboxes`, { method: "POST", body });
  return (await response.json()).base_url;
}

/** The body of each request. */
export async function sent(url) {
  const response = await fetch(`${url.replace("/s/", "/_mock/sandboxes/")}/transcript`);
  return (await response.json()).exchanges.map(({ request }) => request.body);
}

/** The types of the assistant's blocks in the last request. */
export async function echoedTypes(url) {
  const replies = (await sent(url)).at(-1).messages.filter(({ role }) => role === "assistant");
  return replies.flatMap(({ content }) => content).map((block) => block.type ?? "text");
}

/** Runs a function that asserts a bug. Its name starts with the check that finds the bug. */
export async function bug(name, show) {
  try {
    await show();
    console.log(`shown  ${name}`);
  } catch (error) {
    console.log(`GONE   ${name}: ${error}`.slice(0, 600));
  }
}
