// The editor for every kind of trigger.

import { call, currentSpace, get, loadDevices, path, post } from "../core/api.js";
import { h, update } from "../core/dom.js";
import { parseExactly, same } from "../core/json.js";
import { loadOnce } from "../core/live.js";
import { toastWithWarnings } from "../parts/buttons.js";
import { checkbox, codeArea, input, radioGroup, select, textArea } from "../parts/fields.js";
import { draftStore, form, submit, valuesOf } from "../parts/forms.js";
import { backLink, disclosure, emptyState, heading, link, section } from "../parts/layout.js";
import { ownerChoices } from "../parts/trigger-actions.js";
import { draftOf, valuesFor } from "./editor/draft.js";
import { onlyFor, timingFields } from "./editor/timing.js";

const JOBS = [["reminder", "A reminder"], ["program", "A program"], ["prompt", "A prompt"]];
const AUTONOMY = [["", "The default"], ["autonomous", "Acts by itself"], ["confirm", "Asks before each change"], ["manual", "Runs only by hand"]];
const OVERLAP = [["", "The default"], ["skip", "Skip the new run"], ["queue", "Queue it"], ["allow", "Run both"]];

/** Unsaved forms, by trigger id. The element itself is kept, since it needs its initial values to send only changes. */
const drafts = draftStore();

export const editorPage = (id) => loadOnce(async () => {
  const [trigger, deviceList, programs] = await Promise.all([id && loadTrigger(id), loadDevices(), get("S/programs")]);
  if (id && !trigger) {
    drafts.delete(id);
    return [heading("No such trigger"), emptyState("It may have been deleted.", link("#/new", "Make a new one"))];
  }
  const home = id ? path`#/triggers/${id}` : "#/triggers";
  return [backLink(home, "Back"), heading(id ? "Edit trigger" : "New trigger"), drafts.get(id) ?? editor(trigger, deviceList, programs, home)];
});

/** Returns a trigger's record with its numbers as stored, so that saving does not turn 1.0 into 1. */
async function loadTrigger(id) {
  const wanted = { objectId: currentSpace.anchor, dataset: "agent_triggers", filter: { id } };
  return (await call("POST", "S/query", wanted, parseExactly)).records[0];
}

function editor(trigger, deviceList, programs, home) {
  const start = valuesFor(trigger);
  const when = timingFields(trigger, start, () => valuesOf(element), () => untouched);
  const discard = () => void drafts.delete(trigger?.id), unsaved = h("span.detail");

  async function save(values) {
    const saved = await post("S/triggers/save", draftOf(values, trigger, untouched));
    discard();
    toastWithWarnings(saved.next.length ? `Saved. Next: ${saved.next[0]}.` : "Saved.", saved);
    location.hash = path`#/triggers/${saved.id}`;
  }
  const element = form(".editor", save, [
    section("When", h(".card.padded.stack", when)),
    section("What", h(".card.padded.stack", jobFields(start, programs))),
    h(".card.padded", disclosure("terms", "Owner, permissions and limits", optionFields(start, deviceList, !trigger))),
  ], [submit(trigger ? "Save" : "Create"), h("a.button", { href: home, onclick: discard }, "Cancel"), unsaved]);
  const untouched = valuesOf(element), chosen = new Set();

  function showRelevantFields({ target } = {}) {
    const { kind, job } = valuesOf(element);
    for (const part of element.querySelectorAll("[data-only]")) {
      part.hidden = !part.dataset.only.split(" ").some((name) => name === kind || name === job);
    }
    chosen.add(target?.name);
    // A repeating reminder comes late rather than never, and no rota holds it back.
    for (const name of ["catchUp", "ignoreRota"].filter((each) => !trigger && !chosen.has(each))) {
      element.elements[name].checked = kind === "cron" && job === "reminder";
    }
    when.redraw();
  }
  function keepDraft() {
    if (same(valuesOf(element), pristine)) discard();
    else drafts.set(trigger?.id, element);
    update(unsaved, drafts.has(trigger?.id) && "Not saved yet");
  }

  showRelevantFields();
  const pristine = valuesOf(element);
  element.addEventListener("input", showRelevantFields);
  element.addEventListener("input", keepDraft);
  return element;
}

const jobFields = (start, { deployed, shipped }) => [
  radioGroup("job", "What it does", JOBS, start.job),
  onlyFor("reminder", textArea("text", "Text", { value: start.text, rows: 2 })),
  onlyFor("prompt", textArea("prompt", "Prompt", { value: start.prompt, hint: "The model under Settings carries it out, and answers in the chat." })),
  onlyFor("program",
    input("program", "Program", { value: start.program, list: "programs", placeholder: "backup@v1", blame: /^program\./ }),
    h("datalist", { id: "programs" }, [...deployed, ...shipped].map((value) => h("option", { value }))),
    codeArea("args", "Arguments, as JSON", { value: start.args, placeholder: "{}" })),
  onlyFor("rule", h("p.hint", "{{ subject }} in a text is filled with that field of the event.")),
  input("name", "Name", { value: start.name, hint: "Optional. A reminder or a prompt goes by its text." }),
];

const optionFields = (start, deviceList, isNew) => h(".grid",
  select("owner", "Owner", [...(isNew ? [["", "The active device"]] : []), ...ownerChoices(deviceList)], { value: start.owner }),
  select("autonomy", "Autonomy", AUTONOMY, { value: start.autonomy }),
  input("grants", "Grants", { value: start.grants, placeholder: "http:example.com secret:token" }),
  select("overlap", "If the last run is still going", OVERLAP, { value: start.overlap }),
  input("retry", "Attempts", { value: start.retry, placeholder: "1", inputmode: "numeric" }),
  input("limits", "Timeout, in seconds", { value: start.limits, placeholder: "The device's", inputmode: "decimal" }),
  onlyFor("cron rule record", input("maxRuns", "Stop after this many runs", { value: start.maxRuns, inputmode: "numeric" })),
  h(".stack",
    onlyFor("cron", checkbox("catchUp", "Catch up on a missed time", start.catchUp)),
    onlyFor("cron rule record", checkbox("ignoreRota", "Ignore the rota", start.ignoreRota))));
