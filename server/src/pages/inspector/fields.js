// A form made of a JSON Schema. Each field is `{ element, read }`, and `read` gives `undefined` if it is left empty.

import { el } from "../view/dom.js";
import { asList, asText, excerpt, isBranch, parseJson } from "../view/values.js";

/** Below this depth a value is typed as JSON, which also ends a schema that refers to itself. */
const DEEPEST_FORM = 4;
const MOST_FIELDS = 300;
const MOST_REFERENCES = 20;

/** What a person has to correct before the form can be read. */
export class FormMistake extends Error {
  constructor(message, control) {
    super(message);
    this.control = control;
  }
}

/** The fields for a tool's input. */
export function inputForm(schema) {
  const form = { root: schema, fieldsLeft: MOST_FIELDS };
  return fieldFor(schema, { form, name: "input", isRequired: true, depth: 0 });
}

/** A field in which any input can be typed, whatever the schema says. */
export function jsonForm(value) {
  const field = jsonField({}, { name: "input", isRequired: true });
  field.element.querySelector("textarea").value = JSON.stringify(value, null, 2);
  return field;
}

/** Follows references within the schema, and takes `null` out of a choice of types. */
function simplified(written, root) {
  let schema = isBranch(written) ? written : {};
  let isNullable = false;
  for (let round = 0; round < MOST_REFERENCES; round++) {
    const { $ref, anyOf, oneOf, allOf, ...own } = schema;
    const choices = asList(anyOf ?? oneOf ?? allOf);
    const others = choices.filter((choice) => choice?.type !== "null");
    isNullable ||= others.length < choices.length;
    const inner = typeof $ref === "string" ? pointedAt($ref, root) : others.length === 1 && others[0];
    if (!isBranch(inner)) break;
    schema = { ...inner, ...own };
  }
  const types = [schema.type].flat();
  const others = types.filter((type) => type !== "null");
  const type = others.length === 1 ? others[0] : "several";
  return { ...schema, type, isNullable: isNullable || others.length < types.length };
}

function pointedAt(reference, root) {
  const [document, ...keys] = reference.split("/");
  const unescaped = keys.map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
  return document === "#" && unescaped.reduce((node, key) => node?.[key], root);
}

/** `place` has the field's `name`, its `depth`, whether it `isRequired`, and the `form` that it is part of. */
function fieldFor(written, place) {
  const schema = simplified(written, place.form.root);
  const hasRoom = place.depth < DEEPEST_FORM && place.form.fieldsLeft-- > 0;
  const { type, properties, items } = schema;
  const hasNamedKeys = isBranch(properties) && (Object.keys(properties).length > 0 || place.depth === 0);
  if (Object.hasOwn(schema, "const")) return choiceField([schema.const], schema, place);
  if (Array.isArray(schema.enum)) return choiceField(schema.enum, schema, place);
  if (type === "boolean") return choiceField([true, false], schema, place);
  if (type === "string") return textField(schema, place);
  if (type === "number" || type === "integer") return numberField(schema, place);
  if (hasNamedKeys && hasRoom) return objectField(schema, place);
  if (type === "array" && isBranch(items) && !Array.isArray(items) && hasRoom)
    return listField(schema, place);
  return jsonField(schema, place);
}

function caption(schema, { name, isRequired }, kind) {
  const about = typeof schema.description === "string" && excerpt(schema.description, 300);
  return [
    el("code", name),
    el("span.faint", ` ${kind}${isRequired ? "" : ", optional"}`),
    about && el("span.faint.about", about),
  ];
}

/** `parse` is given the control's text, if there is any. `whenEmpty` stands for a required field without. */
function leafField(control, schema, place, { kind, parse, whenEmpty }) {
  control.name = place.name;
  if (Object.hasOwn(schema, "default")) control.placeholder = asText(schema.default);
  const read = () => {
    if (control.value !== "") return parse(control.value);
    if (!place.isRequired) return undefined;
    if (schema.isNullable) return null;
    if (whenEmpty === undefined) throw new FormMistake(`Fill in ${place.name}.`, control);
    return whenEmpty;
  };
  return { element: el("label.field", el("span", caption(schema, place, kind)), control), read };
}

function textField(schema, place) {
  const control = el("textarea", { rows: 1, dir: "auto" });
  return leafField(control, schema, place, { kind: "text", parse: (text) => text, whenEmpty: "" });
}

function numberField(schema, place) {
  const control = el("input", { inputmode: "decimal", autocomplete: "off" });
  const isWhole = schema.type === "integer";
  const kind = isWhole ? "whole number" : "number";
  const pattern = isWhole ? /^-?(0|[1-9]\d*)$/ : /^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$/;
  const parse = (text) => {
    if (!pattern.test(text.trim())) throw new FormMistake(`${place.name} must be a ${kind}.`, control);
    return parseJson(text);
  };
  return leafField(control, schema, place, { kind, parse });
}

function choiceField(values, schema, place) {
  const options = values.map((value, index) => el("option", { value: index }, asText(value) || '""'));
  const mayBeEmpty = !place.isRequired || schema.isNullable || place.isInOptional;
  const control = el("select", mayBeEmpty && el("option", { value: "" }), options);
  return leafField(control, schema, place, { kind: "choice", parse: (index) => values[index] });
}

function jsonField(schema, place) {
  const control = el("textarea.json", { rows: 1, spellcheck: false });
  const parse = (text) => {
    try {
      return parseJson(text);
    } catch (error) {
      throw new FormMistake(`${place.name} is not JSON: ${error.message}`, control);
    }
  };
  const whenEmpty = schema.type === "object" || place.depth === 0 ? {} : undefined;
  return leafField(control, schema, place, { kind: "JSON", parse, whenEmpty });
}

function objectField(schema, place) {
  const isInOptional = place.isInOptional || !place.isRequired || schema.isNullable;
  const fields = Object.entries(schema.properties).map(([name, property]) => {
    const isRequired = asList(schema.required).includes(name);
    return [name, fieldFor(property, { ...place, name, isRequired, isInOptional, depth: place.depth + 1 })];
  });
  const legend = place.depth > 0 && el("legend", caption(schema, place, "object"));
  const element = el(
    place.depth > 0 ? "fieldset.group" : "div.group",
    legend,
    fields.map(([, field]) => field.element),
  );
  const read = () => {
    const isEmpty = [...element.querySelectorAll("input, textarea, select")].every(({ value }) => !value);
    if (isEmpty && !place.isRequired) return undefined;
    if (isEmpty && schema.isNullable) return null;
    const entries = fields.map(([name, field]) => [name, field.read()]);
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  };
  return { element, read };
}

function listField(schema, place) {
  const items = new Set();
  const addItem = () => {
    const form = { ...place.form, fieldsLeft: MOST_FIELDS };
    const name = `${place.name} item`;
    const item = fieldFor(schema.items, { form, name, isRequired: true, depth: place.depth + 1 });
    const remove = () => {
      items.delete(item);
      row.remove();
      add.focus();
    };
    const row = el("div.item", item.element, el("button.more", { type: "button", click: remove }, "Remove"));
    items.add(item);
    add.before(row);
    row.querySelector("input, textarea, select")?.focus();
  };
  const add = el("button.more", { type: "button", click: addItem }, `Add to ${place.name}`);
  const read = () => (items.size > 0 || place.isRequired ? [...items].map((item) => item.read()) : undefined);
  return { element: el("fieldset.group", el("legend", caption(schema, place, "list")), add), read };
}
