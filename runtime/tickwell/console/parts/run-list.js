// Loads runs, and draws them as a list.

import { byId, loadDevices, path, query } from "../core/api.js";
import { elapsed, relativeTime, time } from "../core/format.js";
import { joinWithDots, link, row, rows } from "./layout.js";
import { status } from "./status.js";
import { nameOf } from "./trigger-format.js";

export const RUN_DATASETS = ["agent_trigger_runs", "agent_runs"];

export const runLink = (run, text) => link(path`#/runs/${run.id}`, text, ".title");

/** Returns [runs, hasMore] for one page of both run datasets, newest first. */
export async function latestRuns({ limit, offset }) {
  const both = await Promise.all(RUN_DATASETS.map((name) => query(name, { sort: ["-ts"], limit: offset + limit + 1 })));
  const runs = both.flat().sort((one, other) => other.ts - one.ts);
  return [runs.slice(offset, offset + limit), runs.length > offset + limit];
}

/** Returns a list of runs, titled by time if they are all of one trigger, and otherwise by name. */
export async function runRows(runs, { ofOneTrigger = false } = {}) {
  const [deviceList, triggers] = await Promise.all([loadDevices(), byId("agent_triggers", ofOneTrigger ? [] : runs.map((run) => run.triggerId))]);
  const named = ({ triggerId, program, messageId }) =>
    triggers.has(triggerId) ? nameOf(triggers.get(triggerId)) : (triggerId ?? (messageId ? "Answer in the chat" : program));
  return rows(runs.map((run) => row(run.id, {
    lead: status(run.status),
    title: runLink(run, ofOneTrigger ? time(run.ts) : named(run)),
    detail: joinWithDots(
      !ofOneTrigger && !run.error && named(run) !== run.program && run.program,
      deviceList.devices.length > 1 && deviceList.name(run.device),
      run.attempt && `attempt ${run.attempt}`,
      run.doneAt && ["done ", time(run.doneAt)],
      run.error?.split("\n")[0]),
    aside: joinWithDots(run.durationMs > 0 && elapsed(run.durationMs), time(run.ts, relativeTime)),
  })));
}
