// Today: a box for a reminder, what needs a person, what is coming, and the chat.

import { get, post, zone } from "../core/api.js";
import { h } from "../core/dom.js";
import { clock, day, distance, isInstant, longDay, now, time } from "../core/format.js";
import { live } from "../core/live.js";
import { approvalRow } from "../parts/approval.js";
import { report } from "../parts/buttons.js";
import { chat } from "../parts/chat.js";
import { input } from "../parts/fields.js";
import { form, readback, submit } from "../parts/forms.js";
import { icon } from "../parts/icons.js";
import { deliveryRow, NEEDS, needs, problemRow } from "../parts/inbox-items.js";
import { dotted, empty, heading, link, notice, rows, section } from "../parts/layout.js";
import { status } from "../parts/status.js";
import { job, kindOf, rhythm, stateOf, titleLink } from "../parts/trigger-format.js";

const UPCOMING_MAX = 12, NEEDS_MAX = 4;
let unsent = "";

export const todayPage = () => [
  live([], () => heading("Today", longDay(now()))),
  reminderBox(),
  h(".columns",
    h("", live(NEEDS, drawNeeds), live(["agent_triggers", "agent_rota"], drawUpcoming)),
    section("Chat", chat())),
];

function reminderBox() {
  const understand = (text) => post("S/reminders/preview", { text, tz: zone });
  const reading = readback(async () => {
    if (!unsent.trim()) return null;
    const { text, next, warnings } = await understand(unsent);
    return [
      h("p", icon("bell"), h("strong", text), h("span", next[0])),
      next.length > 1 && h("p.detail", `Then ${next.slice(1).join("; ")}`),
      warnings.map((warning) => h("p.unread", warning)),
    ];
  });
  async function set({ text: sentence }) {
    reading.clear();
    if (!sentence.trim()) return;
    const { when, text } = await understand(sentence);
    const reply = await post("S/reminders", { when, text, tz: zone });
    report(`Set for ${reply.local}.`, reply);
    if (unsent === sentence) unsent = element.elements.text.value = "";
  }
  const box = input("text", "New reminder", {
    value: unsent, placeholder: "tomorrow 9am call the dentist", "data-main-box": true, blame: /./,
    oninput: ({ target }) => ((unsent = target.value), reading.redraw()),
  });
  const element = form(".capture", set, [box, submit("Remind me"), reading]);
  reading.redraw();
  return element;
}

async function drawNeeds() {
  const { approvals, problems, deliveries, total } = await needs();
  if (!total) return null;
  const all = [approvals.slice(0, NEEDS_MAX).map(approvalRow), problems.triggers.map(problemRow), deliveries.map(deliveryRow)];
  return section("Needs you", rows(all.flat().slice(0, NEEDS_MAX)), total > NEEDS_MAX && link("#/inbox", `All ${total.toLocaleString()}`));
}

async function drawUpcoming() {
  const [{ triggers, total }, { closed }] = await Promise.all([
    post("S/triggers/list", { show: "upcoming", limit: UPCOMING_MAX }),
    get("S/rota"),
  ]);
  const days = Map.groupBy(triggers.filter(({ nextRunAt }) => isInstant(nextRunAt)), ({ nextRunAt }) => day(nextRunAt));
  return section("Coming up", [
    closed && notice("waiting", closed, " ", link("#/settings/rota", "See the rota")),
    [...days].map(([name, due]) => h(".day", { key: name }, h("h3", name), h("ol.agenda", due.map(appointment)))),
    !total && empty("Nothing is scheduled.", "Type a reminder above, or ", link("#/new", "make a trigger"), "."),
  ], total > triggers.length && link("#/triggers", `All ${total.toLocaleString()}`));
}

function appointment(trigger) {
  const state = stateOf(trigger);
  return h("li", { key: trigger.id },
    time(trigger.nextRunAt, clock),
    h(".row-main",
      h(".titled", titleLink(trigger), state !== "scheduled" && status(state)),
      h(".detail", dotted(job(trigger), kindOf(trigger) === "cron" && rhythm(trigger)))),
    h("span.detail", trigger.nextRunAt < now() ? "due" : distance(trigger.nextRunAt)));
}
