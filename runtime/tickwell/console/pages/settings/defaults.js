// This device's defaults, and how long the space keeps things.

import { call, get } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { loaded } from "../../core/live.js";
import { toast } from "../../parts/buttons.js";
import { input, number, tick } from "../../parts/fields.js";
import { form, submit } from "../../parts/forms.js";
import { section } from "../../parts/layout.js";

const UNITS = { seconds: 1, hours: 3_600, days: 86_400 };
const OF_DEVICE = [
  ["timeoutS", "Timeout", "seconds", "How long a run may work."],
  ["graceS", "Grace", "seconds", "How late a repeating trigger may start."],
  ["catchUpWindowS", "Catch-up window", "hours", "How old a missed time may be, and still run."],
  ["peerWaitS", "Wait for other devices", "seconds", "After a start or a suspend, before it fires what is overdue."],
];
const OF_SPACE = [
  ["keepRunsS", "Keep runs", "days"],
  ["keepJournalsS", "Keep journals", "days"],
  ["keepEventsS", "Keep events", "days"],
  ["keepAuditS", "Keep the audit log", "days"],
  ["keepChatS", "Keep agents' messages", "days", "Empty keeps them for good. People's messages always stay."],
];

export const defaultsTab = () => loaded(async () => editor(await get("S/settings")));

function editor(settings) {
  const all = [...OF_DEVICE, ...OF_SPACE], shown = (name, unit) => (settings[name] === null ? "" : String(+(settings[name] / UNITS[unit]).toFixed(4)));
  const box = ([name, label, unit, hint]) => input(name, `${label}, in ${unit}`, { value: shown(name, unit), hint, inputmode: "decimal" });

  async function save(values) {
    const changes = values.answerChat === settings.answerChat ? {} : { answerChat: values.answerChat };
    for (const [name, , unit] of all.filter(([each, , its]) => values[each] !== shown(each, its))) {
      const amount = number(values, name);
      changes[name] = amount === null ? null : amount * UNITS[unit];
    }
    settings = await call("PATCH", "S/settings", changes).catch(inItsUnit);
    for (const [name, , unit] of all) element.elements[name].value = shown(name, unit);
    toast("Saved.");
  }
  /** The device states a bound in seconds. */
  function inItsUnit(refusal) {
    for (const [name, , unit] of all.filter(([each]) => refusal.fields?.[each])) {
      refusal.fields[name] = refusal.fields[name].replace(/\d+$/, (seconds) => `${+(seconds / UNITS[unit]).toFixed(3)} ${unit}`);
    }
    throw refusal;
  }
  const element = form(".editor", save, [
    section("On this device", h(".card.padded.grid", OF_DEVICE.map(box))),
    section("In this space", h(".card.padded.stack", h(".grid", OF_SPACE.map(box)), tick("answerChat", "Answer messages in the chat", settings.answerChat))),
  ], [submit("Save"), h("span.detail", "An empty box goes back to its default.")]);
  return element;
}
