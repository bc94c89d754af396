// One content block as a step of a timeline.

import { chip, clamped, el, fold } from "./dom.js";
import { jsonTree } from "./tree.js";
import { asList, asText, counted, excerpt, isBranch } from "./values.js";

/** The API's own kinds of image. None of them can hold a script. */
const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/** `kind` picks the colour and the marker on the rail. */
export function step(kind, label, ...content) {
  return el(`div.step.${kind}`, el("div.label", label), el("div.content", content));
}

/** `served` is the sandbox's `Served`, which can open redacted advice. */
export function blockStep(block, role, served) {
  const drawn = drawBlock(block, role, served);
  if (block?.cache_control) drawn.lastChild.append(chip("cache mark"));
  return drawn;
}

function drawBlock(block, role, served) {
  const type = asText(block?.type);
  switch (type) {
    case "text":
    case "incomplete_text":
      return step(role === "assistant" ? "executor" : "user", role || "no role", [
        words(block.text),
        asList(block.citations).length > 0 &&
          data(counted(block.citations.length, "citation"), block.citations),
      ]);
    case "thinking":
    case "incomplete_thinking":
      return step("thinking", "thinking", words(block.thinking, "Signed, with its text left out"));
    case "redacted_thinking":
      return step("thinking", "thinking", data("Redacted", block));
    case "tool_use":
    case "mcp_tool_use":
    case "server_tool_use":
      return callStep(block);
    case "incomplete_tool_use":
    case "incomplete_mcp_tool_use":
    case "incomplete_server_tool_use":
      return step(
        "tool",
        "cut call",
        el("p", el("code.name", asText(block.name)), " ", el("code", clamped(asText(block.partial_json)))),
      );
    case "advisor_tool_result":
      return adviceStep(block, served);
    case "tool_result":
    case "mcp_tool_result":
      return step("tool", "tool result", resultHeading(block, served), toolOutput(block.content));
    case "image":
      return step("user", "image", picture(block));
    case "compaction":
      return step("aside", "summary", words(block.content ?? "", "The compaction failed"));
    default:
      if (!type.endsWith("_result")) return step("tool", "block", data(type || "no type", block));
      return step("tool", "server result", resultHeading(block, served), data(type, block));
  }
}

function resultHeading({ tool_use_id, is_error }, served) {
  const name = served.nameOfCall(tool_use_id);
  return el(
    "p",
    name ? el("code.name", asText(name)) : el("code.id", asText(tool_use_id)),
    " ",
    is_error && chip("error", "bad"),
  );
}

/** An image at a URL is not fetched, since these pages reach nothing but the fake. */
function picture(block) {
  const { media_type: type, data: encoded, url, file_id } = block.source ?? {};
  if (!IMAGE_TYPES.includes(type) || typeof encoded !== "string") {
    return data(["image ", el("code", excerpt(asText(url ?? file_id ?? type), 100))], block);
  }
  const error = () => image.replaceWith(data("An image that cannot be read", block));
  const image = el("img.picture", {
    alt: "An image in the request",
    error,
    src: `data:${type};base64,${encoded}`,
  });
  return image;
}

function words(value, whenEmpty = "Empty") {
  const text = asText(value);
  if (!text.trim()) return el("p.faint", text ? `Only whitespace: ${JSON.stringify(text)}` : whenEmpty);
  return el("p.words", clamped(text));
}

function data(summary, value) {
  return fold(".data", summary, () => jsonTree(value));
}

function callStep(block) {
  const id = el("code.id", asText(block.id));
  if (block.type === "server_tool_use" && block.name === "advisor") {
    return step("advisor", "advisor call", el("p", "Consults the advisor ", id));
  }
  const input = asText(block.input);
  const call = [el("code.name", asText(block.name)), " ", el("code", excerpt(input, 100))];
  const label = block.type === "tool_use" ? "tool call" : "server call";
  return step("tool", label, input.length > 100 ? data(call, block.input) : el("p", call, " ", id));
}

function toolOutput(content) {
  if (!Array.isArray(content)) return words(content);
  return content.map((part) => {
    if (part?.type === "text") return words(part.text);
    return part?.type === "image" ? picture(part) : data(asText(part?.type), part);
  });
}

function adviceStep(block, served) {
  const content = isBranch(block.content) ? block.content : {};
  const truncated = content.stop_reason === "max_tokens" && chip("cut at max_tokens", "warn");
  const card = (...parts) => step("advisor", "advice", el("div.advice", parts));
  switch (content.type) {
    case "advisor_result":
      return card(words(content.text), truncated);
    case "advisor_redacted_result": {
      const blob = asText(content.encrypted_content);
      const opened = served.adviceIn(blob);
      const summary = [chip("redacted", "advisor"), " The client sees only ", el("code", excerpt(blob, 24))];
      return card(
        opened === undefined ? el("p.faint", "What this blob holds is not in the transcript") : words(opened),
        fold(".data", [summary, " ", truncated], () => el("code.blob", clamped(blob))),
      );
    }
    case "advisor_tool_result_error":
      return step("advisor", "advice", el("p", "None: ", chip(asText(content.error_code), "bad")));
    default:
      return card(data(asText(content.type) || "no type", block));
  }
}
