// The audit log: who changed what, when, and on which device.

import { byId, fleet, query } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { capital, time } from "../../core/format.js";
import { pretty } from "../../core/json.js";
import { paged } from "../../core/live.js";
import { block, dotted, empty, fold, section } from "../../parts/layout.js";
import { nameOf } from "../../parts/trigger-format.js";

const PAGE = 30, NAMED_MAX = 3;
const WRITERS = { person: "You", tokenless: "A script", mcp: "An MCP client", source: "A source" };

export const auditTab = () => section("Audit log", paged(["agent_audit"], PAGE, draw));

async function draw({ limit, offset }) {
  const [entries, known] = await Promise.all([query("agent_audit", { sort: ["-ts"], limit: limit + 1, offset }), fleet()]);
  if (!entries.length) return [empty("Nothing has changed yet.", "Change a trigger or a setting, and it is noted here."), false];
  const triggers = await byId("agent_triggers", entries.flatMap(({ subjects }) => subjects.slice(0, NAMED_MAX)));
  const named = (id) => (triggers.has(id) ? nameOf(triggers.get(id)) : known.name(id));
  const line = ({ id, ts, action, by, device, subjects, count, details }) => fold(id, [
    h("span.row-main",
      h("span.title.clamp", `${capital(action.replace(/[._]/g, " "))}: `, subjects.slice(0, NAMED_MAX).map(named).join(", "),
        count > NAMED_MAX && ` and ${(count - NAMED_MAX).toLocaleString()} more`),
      h("span.detail", dotted(WRITERS[by.kind] ?? "A run", known.name(device)))),
    h("span.detail", time(ts)),
  ], block(pretty({ subjects, by, details })));
  return [h(".folds.card", entries.slice(0, limit).map(line)), entries.length > limit];
}
