// Where this device's events come from, and why any source is off.

import { get } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { prose } from "../../core/format.js";
import { BEAT, live } from "../../core/live.js";
import { link, row, rows, section } from "../../parts/layout.js";
import { status, word } from "../../parts/status.js";

export const sourcesTab = () => section("Sources on this device", [
  live([BEAT], async () => rows((await get("/v1/sources")).sources.map(line))),
  h("p.total", "A ", link("#/new", "trigger on an event"), " listens to one. The ", link("#/inbox", "inbox"), " logs what each one saw."),
]);

function line({ source, name, available, reason }) {
  const advice = reason ?? (source === "webhook" && "Send an event with `tickwell emit`, or over the HTTP API.");
  return row(`${source} ${name}`, {
    lead: available ? status("available", "On") : status(name ? "unavailable" : "off", "Off"),
    title: name ? `${word(source)}: ${name}` : word(source),
    detail: advice && prose(advice),
  });
}
