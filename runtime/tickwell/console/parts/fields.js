// Labelled controls, and reading what was typed into them.

import { Refusal } from "../core/api.js";
import { h } from "../core/dom.js";
import { prose } from "../core/format.js";
import { isObject, parseExactly } from "../core/json.js";

let made = 0;

/** A refusal shows beside the control that has its path as a name, or whose `blame` matches its code and message. */
export function field(label, control, { hint, blame } = {}) {
  const id = (control.id = `field-${++made}`);
  Object.assign(control, { blame, fault: h("p.fault", { id: `${id}-fault`, role: "alert" }) });
  control.setAttribute("aria-describedby", `${id}-fault ${id}-hint`);
  const parts = [h("label", { for: id }, label), control];
  const isTick = control.type === "checkbox";
  return h(isTick ? ".field.tick" : ".field", isTick ? parts.reverse() : parts, control.fault,
    h("p.hint", { id: `${id}-hint` }, hint && prose(hint)));
}

/** Autocomplete is off, since a browser would keep what was typed in an unencrypted file. */
export function input(name, label, { value = "", hint, blame, tag = "input", ...attributes } = {}) {
  const control = h(tag, { name, autocomplete: "off", spellcheck: "false", ...attributes });
  control.value = value ?? "";
  return field(label, control, { hint, blame });
}

export const area = (name, label, options) => input(name, label, { tag: "textarea", rows: 3, ...options });

export const code = (name, label, options) => area(name, label, { tag: "textarea.mono", autocapitalize: "off", ...options });

export const tick = (name, label, checked, options) =>
  field(label, h("input", { name, type: "checkbox", checked: Boolean(checked) }), options);

/** `choices` are [value, text]. A value that is not among them is kept as one more. */
export function select(name, label, choices, { value = choices[0][0], ...options } = {}) {
  const all = choices.some(([each]) => each === value) ? choices : [...choices, [value, value]];
  return field(label, h("select", { name }, all.map(([v, text]) => h("option", { value: v, selected: v === value }, text))), options);
}

export const segments = (name, label, choices, value) =>
  h(".segments", { role: "radiogroup", "aria-label": label },
    choices.map(([v, text]) => h("label", h("input", { type: "radio", name, value: v, checked: v === value }), h("span", text))));

export const wrong = (name, message) =>
  new Refusal({ code: "field.invalid", message, details: { fields: { [name]: message } } });

export function required(values, name, message) {
  if (!values[name].trim()) throw wrong(name, message);
  return values[name];
}

export const list = (text) => text.split(/[\s,]+/).filter(Boolean);

/** These three give null for an empty box. */
export function json(values, name) {
  try {
    return values[name].trim() ? parseExactly(values[name]) : null;
  } catch (error) {
    throw wrong(name, `This is not JSON. ${error.message}`);
  }
}

export function object(values, name) {
  const value = json(values, name);
  if (value !== null && !isObject(value)) throw wrong(name, 'Write an object, such as {"name": "value"}.');
  return value;
}

export function number(values, name) {
  const text = values[name].trim();
  if (text && !/^\d+(\.\d+)?$/.test(text)) throw wrong(name, "Write a plain number, such as 30 or 1.5.");
  return text ? Number(text) : null;
}
