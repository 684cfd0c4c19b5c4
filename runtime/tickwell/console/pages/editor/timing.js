// The editor's "when": the fields of each kind, a preview of the next times, and the match tester.

import { here, post, zone } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { count } from "../../core/format.js";
import { button, toast } from "../../parts/buttons.js";
import { code, input, number, object, segments, select } from "../../parts/fields.js";
import { readback } from "../../parts/forms.js";
import { status } from "../../parts/status.js";
import { REMIND, rhythm } from "../../parts/trigger-format.js";
import { changedTiming, matchOf } from "./draft.js";

const KINDS = [["once", "Once"], ["cron", "Repeating"], ["rule", "On an event"], ["record", "On a record"], ["manual", "By hand"]];
const SOURCES = [["webhook", "A webhook"], ["mail", "New mail"], ["calendar", "A calendar's reminder"], ["notifications", "A desktop notification"]];
const PHRASE = /^time\.(?!unknown_zone)|never_fires|spec\.(at|cron|every_s)/;

/** Shown only for these kinds or jobs. */
export const only = (names, ...content) => h(".stack", { "data-only": names }, content);

export function timing(trigger, start, values, untouched) {
  const preview = readback(async () => {
    const now = values();
    if (now.kind === "rule") return tryMatch(now);
    return ["once", "cron"].includes(now.kind) ? nextTimes(now, trigger, untouched()) : null;
  });
  const eventName = input("event", "Event", { value: start.event, placeholder: "alert", blame: /spec\.event/ });
  const element = h(".stack",
    segments("kind", "Kind", KINDS, start.kind),
    only("once", input("at", "Time", { value: start.at, placeholder: "tomorrow 9am", blame: PHRASE, "data-main-box": true })),
    only("cron", h(".grid",
      input("every", "Schedule", { value: start.every, placeholder: "every weekday at 7:30", hint: "A phrase, or cron.", blame: PHRASE }),
      input("tz", "Time zone", { value: start.tz, blame: /^time\.unknown_zone/ }))),
    only("rule",
      h(".grid", select("source", "Source", SOURCES, { value: start.source, blame: /spec\.source/ }), eventName),
      patterns(start.match),
      code("sample", "Try it on this event", { placeholder: '{"subject": "Disk full on nas"}', rows: 2 })),
    only("record",
      h(".grid",
        input("dataset", "Dataset", { value: start.dataset, blame: /spec\.dataset/ }),
        input("objectId", "Object", { value: start.objectId, hint: "By default, the chat.", blame: /spec\.objectId/ })),
      code("filter", "Filter, as JSON", { value: start.filter, placeholder: '{"text": {"$regex": "urgent"}}', blame: /filter|\$\w+/ }),
      h(".actions", button("Try it on stored records", () => tryFilter(values())))),
    only("manual", code("defaults", "Defaults, as JSON", {
      value: start.defaults, placeholder: '{"host": "nas"}', blame: /spec\.defaults/,
      hint: "Each {{ name }} in its text or arguments is asked for when it is started.",
    })),
    preview);
  element.redraw = () => {
    eventName.hidden = ["mail", "calendar", "notifications"].includes(values().source);
    preview.redraw();
  };
  return element;
}

/** There is always one empty pair, for the next pattern. */
function patterns(match) {
  const element = h(".stack", { oninput: grow });
  function add([name, pattern] = []) {
    const at = element.children.length, field = input(`field${at}`, "Field", { value: name, placeholder: "subject" });
    const blame = { test: (text) => text.includes(`spec.match.${field.querySelector("input").value.trim()}`) };
    element.append(h(".grid", field, input(`pattern${at}`, "Pattern", { value: pattern, placeholder: "(?i)outage|down", tag: "input.mono", blame })));
  }
  function grow() {
    if (element.lastChild.querySelector("input").value) add();
  }
  [...match, []].forEach((pair) => add(pair));
  return element;
}

async function nextTimes(values, trigger, untouched) {
  if (!(values.kind === "once" ? values.at : values.every).trim()) return null;
  const { fields, ...phrase } = changedTiming(values, trigger, untouched);
  const standIn = { program: REMIND, args: { space: here.space, chatId: here.chat, text: "preview" } };
  const terms = { ...(!trigger && standIn), ...(values.kind === "cron" && { maxRuns: number(values, "maxRuns") }) };
  const saved = await post("S/triggers/save", { id: trigger?.id, tz: zone, ...phrase, fields: { ...fields, ...terms }, dryRun: true });
  return [
    h("p", h("strong", rhythm(saved.trigger))),
    h("ol.times", { "aria-label": "Next times" }, saved.next.map((time) => h("li", time))),
    saved.warnings.map((warning) => h("p.unread", warning)),
  ];
}

async function tryMatch(values) {
  const payload = object(values, "sample");
  const { matches, reason } = await post("/v1/match", { match: matchOf(values), payload: payload ?? {} });
  return payload && h("p", matches ? status("ok", "It matches") : [status("no_match"), h("span", reason)]);
}

async function tryFilter(values) {
  const wanted = { objectId: values.objectId.trim(), dataset: values.dataset.trim(), filter: object(values, "filter") };
  const { total } = await post("S/query", { ...wanted, limit: 0, includeTotal: true });
  toast(`It matches ${count(total, "stored record")}. Only new ones fire it.`);
}
