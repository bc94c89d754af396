// The form in which a person writes one response. Its parts play in the order in which they stand.

import { el, fold, setText } from "../view/dom.js";
import { isAdvisorTool } from "../view/settings.js";
import { jsonTree } from "../view/tree.js";
import { asList, asText, excerpt, isBranch } from "../view/values.js";
import { FormMistake, inputForm, jsonForm } from "./fields.js";

const ADVISOR_ERRORS = [
  "overloaded",
  "too_many_requests",
  "unavailable",
  "execution_time_exceeded",
  "prompt_too_long",
  "max_uses_exceeded",
  "model_not_found",
];

const httpError = (status) => () => [{ fail: { status } }];

/** Each way to fail, with a function from the steps in the form to those that are sent. */
const FAILURES = {
  "529 overloaded": httpError(529),
  "500 API error": httpError(500),
  "429 rate limit": httpError(429),
  "400 invalid request": httpError(400),
  "401 authentication": httpError(401),
  "A cut in this answer": (readSteps) => [...readSteps(), { cut: { how: "close", at: "middle" } }],
  "An empty reply": () => [],
  "The model refuses": () => [{ refusal: {} }],
};

/** The vendor defines these tools, and the client runs them. */
const DEFINED_CLIENT_TOOLS = /^(bash|text_editor|computer|memory)_/;

/** `send` is given steps, and throws if they are not taken. */
export function composerForm(request, send) {
  const tools = asList(request.tools);
  const advice = tools.some(isAdvisorTool) ? advicePart() : undefined;
  const answer = el("textarea", { name: "answer", rows: 3, dir: "auto" });
  const calls = callsPart(tools.filter(isClientTool), request.tool_choice);
  const format = request.output_config?.format?.schema ?? request.output_format?.schema;
  const failure = el(
    "select",
    { "aria-label": "How to fail" },
    Object.keys(FAILURES).map((words) => el("option", words)),
  );
  const mistake = el("p.mistake.words", { role: "alert" });

  const readSteps = () => {
    const steps = [advice?.read(), answer.value && { say: answer.value }, calls.read()].filter(Boolean);
    if (steps.length === 0) throw new FormMistake("Type an answer first.", answer);
    return steps;
  };
  const readPaused = () => {
    const steps = readSteps();
    const last = steps.at(-1);
    if (last.advisor) return [{ advisor: { ...last.advisor, pause: true } }];
    if (last.say?.trim()) return [...steps, { stop: "pause_turn" }];
    throw new FormMistake("A pause comes after an answer or advice, and never after a tool call.", answer);
  };
  const submit = async (read) => {
    try {
      await send(read());
    } catch (error) {
      setText(mistake, error.message);
      error.control?.focus();
    }
  };
  const button = (words, read) => el("button.button", { type: "button", click: () => submit(read) }, words);
  const onSubmit = (event) => {
    event.preventDefault();
    submit(readSteps);
  };
  const onKey = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && onSubmit(event);

  return el(
    "form.composer",
    { submit: onSubmit, keydown: onKey },
    advice?.element,
    el("label.field.executor", el("b", "Answer"), answer),
    format &&
      fold(".data", "The answer must be JSON that fits this schema", () => jsonTree(format, { opens: 2 })),
    calls.element,
    mistake,
    el(
      "div.actions",
      el("button.button.primary", { title: "Ctrl+Enter" }, "Send"),
      button("Send and pause", readPaused),
      el(
        "span.failing",
        failure,
        button("Fail", () => FAILURES[failure.value](readSteps)),
      ),
    ),
  );
}

function isClientTool(tool) {
  const type = tool?.type ?? "custom";
  return type === "custom" || DEFINED_CLIENT_TOOLS.test(type);
}

function advicePart() {
  const advice = el("textarea", { name: "advice", rows: 1, dir: "auto", placeholder: "No consultation" });
  const error = el(
    "select",
    { name: "advisor-error", change: () => (advice.disabled = Boolean(error.value)) },
    el("option", { value: "" }, "None"),
    ADVISOR_ERRORS.map((code) => el("option", code)),
  );
  const read = () => {
    if (error.value) return { advisor: { error: error.value } };
    return advice.value && { advisor: { advice: advice.value } };
  };
  const element = el(
    "div.consultation.advisor",
    el("label.field", el("b", "Advice"), advice),
    el("label.field", el("b", "Advisor error"), error),
  );
  return { element, read };
}

/** Several calls are made in parallel. */
function callsPart(tools, toolChoice) {
  const calls = new Set();
  const addCall = (tool) => {
    const call = callPart(tool, () => {
      calls.delete(call);
      call.element.remove();
      menu.focus();
    });
    calls.add(call);
    adding.before(call.element);
    call.element.querySelector("input, textarea, select")?.focus();
  };
  const menu = el(
    "select",
    { "aria-label": "Tool" },
    tools.map((tool) => el("option", asText(tool.name))),
  );
  const click = () => addCall(tools[menu.selectedIndex]);
  const adding = el("div.actions", menu, el("button.button", { type: "button", click }, "Add a tool call"));
  const element = tools.length > 0 && el("div.calls.tool", adding);
  const forced = toolChoice?.type === "tool" && tools.find(({ name }) => name === toolChoice.name);
  if (forced) addCall(forced);
  const read = () => {
    const steps = [...calls].map((call) => call.read());
    return steps.length > 1 ? { together: steps } : steps[0];
  };
  return { element, read };
}

function callPart({ name, description, input_schema }, remove) {
  let form = inputForm(input_schema);
  const editAsJson = ({ target }) => {
    const earlier = form;
    form = jsonForm(readIfComplete(earlier));
    earlier.element.replaceWith(form.element);
    target.remove();
    form.element.querySelector("textarea").focus();
  };
  const element = el(
    "fieldset.call",
    el("legend", el("code.name", asText(name))),
    description && el("p.faint.about", excerpt(asText(description), 300)),
    form.element,
    el(
      "p",
      el("button.more", { type: "button", click: editAsJson }, "Edit as JSON"),
      el("button.more", { type: "button", click: remove }, "Remove this call"),
    ),
  );
  const read = () => {
    const input = form.read();
    if (!isBranch(input) || Array.isArray(input)) throw new FormMistake("A tool's input is a JSON object.");
    return { tool: { name, input } };
  };
  return { element, read };
}

function readIfComplete(form) {
  try {
    return form.read();
  } catch {
    return {};
  }
}
