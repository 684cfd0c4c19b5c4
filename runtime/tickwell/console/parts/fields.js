// Labelled controls, and reading what was typed into them.

import { Refusal } from "../core/api.js";
import { h } from "../core/dom.js";
import { inlineCode } from "../core/format.js";
import { isObject, parseExactly } from "../core/json.js";

let fieldCount = 0;

/** Wraps a control with its label, hint and error. It shows a refusal that names it, or whose code and message match `blame`. */
export function field(label, control, { hint, blame } = {}) {
  const id = (control.id = `field-${++fieldCount}`);
  Object.assign(control, { blame, fault: h("p.fault", { id: `${id}-fault`, role: "alert" }) });
  control.setAttribute("aria-describedby", `${id}-fault ${id}-hint`);
  const parts = [h("label", { for: id }, label), control];
  const isCheckbox = control.type === "checkbox";
  return h(isCheckbox ? ".field.tick" : ".field", isCheckbox ? parts.reverse() : parts, control.fault,
    h("p.hint", { id: `${id}-hint` }, hint && inlineCode(hint)));
}

/** Returns a text field. Autocomplete is off, since a browser would keep what was typed in an unencrypted file. */
export function input(name, label, { value = "", hint, blame, tag = "input", ...attributes } = {}) {
  const control = h(tag, { name, autocomplete: "off", spellcheck: "false", ...attributes });
  control.value = value ?? "";
  return field(label, control, { hint, blame });
}

export const textArea = (name, label, options) => input(name, label, { tag: "textarea", rows: 3, ...options });

export const codeArea = (name, label, options) => textArea(name, label, { tag: "textarea.mono", autocapitalize: "off", ...options });

export const checkbox = (name, label, checked, options) =>
  field(label, h("input", { name, type: "checkbox", checked: Boolean(checked) }), options);

/** Returns a drop-down of `choices`, each [value, text]. A current value that is not among them is added. */
export function select(name, label, choices, { value = choices[0][0], ...options } = {}) {
  const all = choices.some(([each]) => each === value) ? choices : [...choices, [value, value]];
  return field(label, h("select", { name }, all.map(([v, text]) => h("option", { value: v, selected: v === value }, text))), options);
}

export const radioGroup = (name, label, choices, value) =>
  h(".segments", { role: "radiogroup", "aria-label": label },
    choices.map(([v, text]) => h("label", h("input", { type: "radio", name, value: v, checked: v === value }), h("span", text))));

export const fieldError = (name, message) =>
  new Refusal({ code: "field.invalid", message, details: { fields: { [name]: message } } });

export function required(values, name, message) {
  if (!values[name].trim()) throw fieldError(name, message);
  return values[name];
}

export const splitList = (text) => text.split(/[\s,]+/).filter(Boolean);

/** Parses a field as JSON. Returns null if it is empty, as do `readObject` and `readNumber`. */
export function readJson(values, name) {
  try {
    return values[name].trim() ? parseExactly(values[name]) : null;
  } catch (error) {
    throw fieldError(name, `This is not JSON. ${error.message}`);
  }
}

export function readObject(values, name) {
  const value = readJson(values, name);
  if (value !== null && !isObject(value)) throw fieldError(name, 'Write an object, such as {"name": "value"}.');
  return value;
}

export function readNumber(values, name) {
  const text = values[name].trim();
  if (text && !/^\d+(\.\d+)?$/.test(text)) throw fieldError(name, "Write a plain number, such as 30 or 1.5.");
  return text ? Number(text) : null;
}
