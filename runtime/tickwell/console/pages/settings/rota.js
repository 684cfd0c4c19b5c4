// The rota: its week, its rules, and breaks.

import { call, get, post, zone } from "../../core/api.js";
import { h, update } from "../../core/dom.js";
import { now } from "../../core/format.js";
import { same } from "../../core/json.js";
import { HEARTBEAT, live, loadOnce } from "../../core/live.js";
import { button, toast } from "../../parts/buttons.js";
import { checkbox, input, select } from "../../parts/fields.js";
import { form, submit, valuesOf } from "../../parts/forms.js";
import { section } from "../../parts/layout.js";
import { status } from "../../parts/status.js";

const DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"].map((day) => [day.slice(0, 3).toLowerCase(), day]);
const BREAKS = [["15 min", 900], ["1 hour", 3_600], ["1 day", 86_400]];
const SOURCES = [["grid", "The week above"], ["calendar", "Shifts in a calendar"]];

export const rotaTab = () => [
  section("Just now", live(["agent_rota", HEARTBEAT], drawStatus)),
  section("Hours", loadOnce(async () => editor((await get("S/rota")).rota))),
];

async function drawStatus() {
  const { rota, closed, locked } = await get("S/rota");
  const takeBreak = (seconds) => () => post("S/rota/break", { seconds });
  return h(".card.padded.spread",
    h("", status(closed ? "closed" : "open"), h("p.detail", closed ?? locked ?? "Rules and repeating triggers may start.")),
    h(".actions", rota.breakUntil > now() ? button("End the break", takeBreak(0)) : [
      h("span.detail", "Take a break"),
      BREAKS.map(([text, seconds]) => button(text, takeBreak(seconds), { label: `Take a break of ${text}` })),
    ]));
}

function editor(rota) {
  const bars = DAYS.map(() => h(".track", { "aria-hidden": "true" }));
  async function save(values) {
    const changed = Object.entries(rotaOf(values)).filter(([name, value]) => !same(value, rota[name]));
    ({ rota } = await call("PATCH", "S/rota", { ...Object.fromEntries(changed), tz: values.tz }));
    for (const [key, shift] of Object.entries(rota.days)) {
      for (const end of ["start", "end"]) element.elements[`days.${key}.${end}`].value = shift[end];
    }
    drawBars();
    toast("Saved the rota.");
  }
  const element = form(".card.padded.stack", save, [
    checkbox("enabled", "Start rules and repeating triggers only in these hours", rota.enabled,
      { hint: "What the rota holds back is logged and dropped. A once always fires." }),
    h(".week", h(".hours.detail", { "aria-hidden": "true" }, [0, 6, 12, 18, 24].map((hour) => h("span", hour))), DAYS.map(([key, day], at) => h(".shift",
      checkbox(key, day, rota.days[key]),
      input(`days.${key}.start`, `${day} from`, { value: rota.days[key]?.start ?? "09:00" }),
      input(`days.${key}.end`, `${day} until`, { value: rota.days[key]?.end ?? "17:00" }),
      bars[at]))),
    h(".grid",
      input("tz", "Time zone", { value: rota.enabled || Object.keys(rota.days).length ? rota.tz : zone }),
      select("source", "Hours come from", SOURCES, { value: rota.source }),
      input("shiftMarker", "A calendar's shifts have this word", { value: rota.shiftMarker })),
    checkbox("holdDuringMeetings", "Hold back during meetings in a calendar's shift", rota.holdDuringMeetings),
    checkbox("pauseWhenLocked", "Pause triggers on events while the screen is locked", rota.pauseWhenLocked),
  ], submit("Save"));

  function drawBars() {
    const { days } = rotaOf(valuesOf(element));
    const spans = DAYS.map(([key]) => [days[key]?.start, days[key]?.end].map(partOfDay));
    spans.forEach(([from, to], at) => {
      const [lastFrom, lastTo] = spans.at(at - 1), bar = (start, end) => h("i", { vars: { from: start, size: end - start } });
      update(bars[at], lastTo < lastFrom && bar(0, lastTo), from >= 0 && to >= 0 && bar(from, to < from ? 1 : to));
    });
  }
  element.addEventListener("input", drawBars);
  drawBars();
  return element;
}

function rotaOf(values) {
  const { enabled, source, shiftMarker, holdDuringMeetings, pauseWhenLocked } = values;
  const open = DAYS.filter(([key]) => values[key]);
  const days = Object.fromEntries(open.map(([key]) => [key, { start: values[`days.${key}.start`], end: values[`days.${key}.end`] }]));
  return { enabled, days, source, shiftMarker, holdDuringMeetings, pauseWhenLocked };
}

/** Returns HH:MM as a fraction of a day. Any other spelling is NaN until the device normalizes it on saving. */
function partOfDay(text) {
  const [, hours, minutes] = /^(\d\d?):(\d\d)$/.exec(text) ?? [];
  return Math.min(1, (Number(hours) + minutes / 60) / 24);
}
