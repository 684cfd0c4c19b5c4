// Every state has a word, a shape and a tone, so that none depends on colour.

import { h } from "../core/dom.js";
import { capital } from "../core/format.js";
import { asText } from "../core/json.js";
import { icon } from "./icons.js";

const LOOKS = [
  ["good", "check", "ok done fired sent approved completed connected available open dealt_with"],
  ["bad", "alert", "error failed failing interrupted invalid_spec auto_disabled unavailable"],
  ["waiting", "person", "awaiting_human awaiting_claim claimed"],
  ["waiting", "alert", "away owner_away retrying"],
  ["active", "play", "running triage"],
  ["active", "clock", "queued sleeping pending answered"],
  ["plain", "clock", "scheduled"],
  ["plain", "waves", "listening"],
  ["plain", "play", "ready"],
  ["quiet", "pause", "paused closed"],
  ["quiet", "cross", "denied cancelled expired withdrawn dropped"],
];
const WORDS = new Map(Object.entries({
  ok: "Done",
  error: "Failed",
  invalid_spec: "Invalid",
  auto_disabled: "Switched off",
  awaiting_human: "Needs you",
}));

export const word = (state) => WORDS.get(state) ?? capital(asText(state).replaceAll("_", " "));

export const look = (state) => LOOKS.find(([, , states]) => states.split(" ").includes(state)) ?? ["quiet", "dash"];

export function status(state, label = word(state)) {
  const [tone, shape] = look(state);
  return h(`span.status.${tone}`, icon(shape), label);
}
