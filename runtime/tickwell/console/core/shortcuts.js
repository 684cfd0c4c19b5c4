// Keyboard shortcuts, and the dialog that lists them.

import { infoDialog } from "../parts/dialogs.js";
import { h } from "./dom.js";

const CHORD_MS = 1_500;

export function listenForKeys(sections) {
  const go = (href) => () => (location.hash = href);
  const shortcuts = [
    ["/", "Type in this page's main box", () => document.querySelector("[data-main-box]")?.focus()],
    ["n", "New trigger", go("#/new")],
    ["j", "Next row", () => focusRow(1)],
    ["k", "Previous row", () => focusRow(-1)],
    ...sections.map(({ key, name, href }) => [`g ${key}`, `Go to ${name}`, go(href)]),
    ["?", "Show this sheet", showShortcuts],
  ];
  let prefixPressedAt = -Infinity;

  function showShortcuts() {
    const entry = ([keys, meaning]) => [h("dt", keys.split(" ").map((key) => h("kbd", key))), h("dd", meaning)];
    infoDialog("Keyboard shortcuts", h("dl.shortcuts", [...shortcuts, ["Esc", "Leave a box, or close a sheet"]].map(entry)));
  }

  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
    if (event.target.matches("input:not([type=checkbox], [type=radio]), textarea, select")) {
      if (event.key !== "Escape" || event.isComposing) return;
      event.preventDefault(); // A search box would empty itself.
      event.target.blur();
      return;
    }
    const typed = event.timeStamp - prefixPressedAt < CHORD_MS ? `g ${event.key}` : event.key;
    prefixPressedAt = typed === "g" ? event.timeStamp : -Infinity;
    const act = shortcuts.find(([keys]) => keys === typed)?.[2];
    if (!act) return;
    event.preventDefault();
    act();
  });
  return showShortcuts;
}

function focusRow(by) {
  const links = [...document.querySelectorAll("main a.title")];
  links[Math.max(0, links.indexOf(document.activeElement) + by)]?.focus();
}
