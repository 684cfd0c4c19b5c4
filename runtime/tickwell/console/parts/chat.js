// The space's chat, with snooze on each reminder and confirmations in place.

import { byId, currentSpace, path, post, query, zone } from "../core/api.js";
import { h } from "../core/dom.js";
import { clock, dateTime, day, time } from "../core/format.js";
import { asText } from "../core/json.js";
import { live } from "../core/live.js";
import { approvalCard } from "./approval.js";
import { button } from "./buttons.js";
import { textArea } from "./fields.js";
import { form, submit } from "./forms.js";
import { icon } from "./icons.js";
import { emptyState, link } from "./layout.js";
import { askSnooze, snooze, snoozeAs } from "./trigger-actions.js";
import { kindOf, REMIND } from "./trigger-format.js";

const PREFIX = "⏰ Reminder: ", PAGE = 40;
const snoozeId = (messageId) => `snooze-${messageId}`;
let unsent = "";

export function chat() {
  let limit = PAGE;
  const log = live(["chat_messages", "agent_approvals", "agent_triggers"], async () => {
    const latest = await query("chat_messages", { sort: ["-createdAt"], limit, includeOrigin: true });
    if (!latest.length) return emptyState("No messages yet.", "Reminders arrive here. Try “remind me in 10 minutes to stretch”.");
    const [triggers, approvals] = await Promise.all([
      withSnoozes(latest.flatMap((each) => (each.$origin?.trigger ? [each.$origin.trigger, snoozeId(each.id)] : []))),
      byId("agent_approvals", latest.map((each) => each.agent?.approvalId)),
    ]);
    return [
      latest.length === limit && button("Earlier messages", () => (limit += PAGE), { kind: ".quiet" }),
      latest.toReversed().map((each) => message(each, triggers, approvals.get(each.agent?.approvalId))),
    ];
  });
  const scroller = h(".chat-log", { role: "log", "aria-label": "Messages", tabindex: 0 }, log);
  return h(".chat.card", scroller, composer(() => scroller.scrollTo(0, 0)));
}

/** Returns these triggers by id, and the onces that stand in for their snoozed occurrences. */
async function withSnoozes(ids) {
  const triggers = await byId("agent_triggers", ids);
  return new Map([...triggers, ...(await byId("agent_triggers", [...triggers.values()].flatMap((each) => each.snoozedAs ?? [])))]);
}

function message({ id, text: written, agent, createdAt, $origin: origin }, triggers, approval) {
  const text = asText(written), at = Date.parse(createdAt.$date) / 1000;
  const sent = time(at, day(at) === "Today" ? clock : dateTime);
  if (approval) return h(".message", { key: id }, approvalCard(approval));
  if (origin?.trigger && text.startsWith(PREFIX)) {
    return h(".message.reminder", { key: id },
      h(".byline", icon("bell"), "Reminder", sent),
      h("p", text.slice(PREFIX.length)),
      snoozeControls(id, origin.trigger, triggers, text.slice(PREFIX.length)));
  }
  const isMine = !agent && origin?.kind === "person";
  const author = isMine ? "You" : asText(agent?.name) || (origin?.kind === "import" ? "Imported" : "A script");
  return h(isMine ? ".message.mine" : ".message", { key: id },
    h(".byline", origin?.run ? link(path`#/runs/${origin.run}`, author) : author, sent), h("p", text));
}

/** Returns a reminder's snooze buttons. If its trigger is gone or is no reminder, they add a once trigger. */
function snoozeControls(messageId, triggerId, triggers, text) {
  const own = [triggerId, snoozeId(messageId)].map((each) => triggers.get(each))
    .find((trigger) => trigger?.program === REMIND && ["once", "cron"].includes(kindOf(trigger)));
  const once = own && kindOf(own) === "cron" ? own.snoozedAs?.map((each) => triggers.get(each)).find((each) => each?.nextRunAt) : own;
  const until = (when) => (own ? snooze(own, when) : snoozeAs(snoozeId(messageId), text, when));
  const choice = (name, act) => button(name, act, { kind: ".chip", label: `Snooze ${name}` });
  return h(".snooze", once?.nextRunAt ? ["Snoozed until ", time(once.nextRunAt)] : [
    "Snooze",
    choice("10 min", () => until("in 10 minutes")),
    choice("1 hour", () => until("in 1 hour")),
    choice("until…", () => askSnooze(until)),
  ]);
}

function composer(onSent) {
  async function send({ text }) {
    if (!text.trim()) return;
    await post(path`S/objects/${currentSpace.chat}/chat/messages`, { text, tz: zone });
    const box = element.elements.text;
    if (box.value.startsWith(text)) unsent = box.value = box.value.slice(text.length);
    onSent();
  }
  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    element.requestSubmit();
  }
  const oninput = ({ target }) => (unsent = target.value);
  const box = textArea("text", "Message", { value: unsent, rows: 1, placeholder: "Ask, or say what to do", onkeydown, oninput });
  const element = form(".composer", send, [box, submit("Send", {}, "")]);
  return element;
}
