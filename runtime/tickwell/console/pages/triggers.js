// Every trigger, soonest first.

import { fleet, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, distance, time } from "../core/format.js";
import { paged } from "../core/live.js";
import { input, segments, select } from "../parts/fields.js";
import { valuesOf } from "../parts/forms.js";
import { dotted, empty, heading, link } from "../parts/layout.js";
import { status } from "../parts/status.js";
import { pauseButton, runButton } from "../parts/trigger-actions.js";
import { job, rhythm, stateOf, strip, STRIP_RUNS, titleLink, trouble } from "../parts/trigger-format.js";

const PAGE = 40;
const VIEWS = [["live", "Live"], ["problems", "Only problems"], ["paused", "Paused"], ["ended", "Ended"], ["all", "All"]];
const KINDS = [["", "Every kind"], ["once", "Once"], ["cron", "Repeating"], ["event", "On an event"], ["manual", "Manual"]];
const COLUMNS = ["Trigger", "State", "Next", "Owner", "Recent runs"];

/** Kept while the tab is open. */
export const wanted = { show: "live", search: "", kind: "" };

export function triggersPage() {
  const list = paged(["agent_triggers", "agent_trigger_runs"], PAGE, draw, ["Previous", "Next"]);
  function oninput({ currentTarget }) {
    Object.assign(wanted, valuesOf(currentTarget));
    list.restart();
  }
  return [
    heading("Triggers", "What runs, when, and how it has gone.", link("#/new", "New trigger", ".button.primary")),
    h("form.filters", { role: "search", oninput, onsubmit: (event) => event.preventDefault() },
      input("search", "Search", { value: wanted.search, type: "search", placeholder: "Search by name", maxlength: 200, "data-main-box": true }),
      select("kind", "Kind", KINDS, { value: wanted.kind }),
      segments("show", "Show", VIEWS, wanted.show)),
    list,
  ];
}

async function draw({ limit, offset }) {
  const request = { show: wanted.show, search: wanted.search.trim() || null, kind: wanted.kind || null };
  const [{ triggers, total }, known] = await Promise.all([
    post("S/triggers/list", { ...request, limit, offset, runs: STRIP_RUNS }),
    fleet(),
  ]);
  if (!triggers.length) return [nothing(request), false];
  const range = total > limit ? `${(offset + 1).toLocaleString()}–${(offset + triggers.length).toLocaleString()} of ` : "";
  const table = h(".card", h("table.triggers",
    h("thead", h("tr", COLUMNS.map((name) => h("th", { scope: "col" }, name)), h("th", h("span.unseen", "Actions")))),
    h("tbody", triggers.map((trigger) => line(trigger, known)))));
  return [[table, h("p.total", range, count(total, "trigger"))], offset + limit < total];
}

function line(trigger, known) {
  const problem = trouble(trigger);
  return h("tr", { key: trigger.id },
    h("td", titleLink(trigger), h(".detail.clamp", problem || dotted(rhythm(trigger), job(trigger)))),
    h("td", status(stateOf(trigger))),
    h("td", time(trigger.nextRunAt, distance)),
    h("td", known.name(trigger.owner)),
    h("td", strip(trigger.recentRuns)),
    h("td", h(".actions", runButton(trigger, ".quiet"), pauseButton(trigger, ".quiet"))));
}

function nothing({ show, search, kind }) {
  if (search || kind) return empty("No trigger matches.", "Try fewer words, every kind, or “All”.");
  if (show === "problems") return empty("No problems.", "A trigger shows here when it fails, or its device is away.");
  if (show === "paused") return empty("Nothing is paused.", "Pause a trigger under “Live”, and it waits here.");
  if (show === "ended") return empty("Nothing has ended.", "A reminder moves here once it has fired.");
  return empty("No triggers here yet.", link("#/new", "Make one"), ", or bring in a file of them with `tickwell import`.");
}
