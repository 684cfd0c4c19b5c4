// A text area for Starlark, with line numbers. Tab still moves the focus, so Enter does the indenting.

import { h, update } from "../core/dom.js";
import { field } from "./fields.js";

export function sourceEditor(source, { readonly, blame }) {
  const gutter = h("pre.gutter", { "aria-hidden": "true" });
  const box = h("textarea.mono", {
    name: "source", wrap: "off", autocomplete: "off", autocapitalize: "off", spellcheck: "false", readonly,
    "data-main-box": true, oninput: numberLines, onkeydown, onscroll: () => (gutter.scrollTop = box.scrollTop),
  });
  box.value = source;
  const element = field("Source", box, { blame });
  element.classList.add("source-box");
  box.before(gutter);
  numberLines();

  function numberLines() {
    update(gutter, box.value.split("\n").map((_, at) => at + 1).join("\n"));
  }

  function onkeydown(event) {
    if (event.key !== "Enter" || event.isComposing || event.ctrlKey || event.metaKey || readonly) return;
    const line = box.value.slice(0, box.selectionStart).split("\n").pop();
    event.preventDefault();
    // The one way to insert text that the browser's undo knows of.
    document.execCommand("insertText", false, `\n${/^ */.exec(line)[0]}${line.trimEnd().endsWith(":") ? "    " : ""}`);
  }

  element.selectLine = (line) => {
    const lines = box.value.split("\n"), start = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
    box.focus();
    box.setSelectionRange(start, start + (lines[line - 1] ?? "").length);
    box.scrollTop = (box.scrollHeight * (line - 1)) / lines.length - box.clientHeight / 2;
  };
  return element;
}
