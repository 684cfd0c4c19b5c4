// The audit log: who changed what, when, and on which device.

import { byId, loadDevices, query } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { capitalize, time } from "../../core/format.js";
import { pretty } from "../../core/json.js";
import { paged } from "../../core/live.js";
import { codeBlock, disclosure, emptyState, joinWithDots, section } from "../../parts/layout.js";
import { nameOf } from "../../parts/trigger-format.js";

const PAGE = 30, NAMED_MAX = 3;
const ORIGIN_LABELS = { person: "You", tokenless: "A script", mcp: "An MCP client", source: "A source" };

export const auditTab = () => section("Audit log", paged(["agent_audit"], PAGE, draw));

async function draw({ limit, offset }) {
  const [entries, deviceList] = await Promise.all([query("agent_audit", { sort: ["-ts"], limit: limit + 1, offset }), loadDevices()]);
  if (!entries.length) return [emptyState("Nothing has changed yet.", "Change a trigger or a setting, and it is noted here."), false];
  const triggers = await byId("agent_triggers", entries.flatMap(({ subjects }) => subjects.slice(0, NAMED_MAX)));
  const named = (id) => (triggers.has(id) ? nameOf(triggers.get(id)) : deviceList.name(id));
  const line = ({ id, ts, action, by, device, subjects, count, details }) => disclosure(id, [
    h("span.row-main",
      h("span.title.clamp", `${capitalize(action.replace(/[._]/g, " "))}: `, subjects.slice(0, NAMED_MAX).map(named).join(", "),
        count > NAMED_MAX && ` and ${(count - NAMED_MAX).toLocaleString()} more`),
      h("span.detail", joinWithDots(ORIGIN_LABELS[by.kind] ?? "A run", deviceList.name(device)))),
    h("span.detail", time(ts)),
  ], codeBlock(pretty({ subjects, by, details })));
  return [h(".folds.card", entries.slice(0, limit).map(line)), entries.length > limit];
}
