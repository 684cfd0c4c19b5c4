// Layout elements that pages share: headings, sections, rows and tabs.

import { h } from "../core/dom.js";
import { inlineCode } from "../core/format.js";
import { pretty } from "../core/json.js";

export const link = (href, text, kind = "") => h(`a${kind}`, { href }, text);

export const heading = (title, lead, ...actions) =>
  h("header.heading", h("", h("h1", title), lead && h("p.lead", lead)), h(".actions", actions));

export const backLink = (href, text) => link(href, `← ${text}`, ".back");

export const section = (title, body, ...aside) =>
  h("section", { key: title, "aria-label": title }, h("header", h("h2", title), h(".actions", aside)), body);

/** Returns the placeholder for an empty list. `next` suggests what to do. */
export const emptyState = (what, ...next) =>
  h(".empty", { key: "empty" }, h("strong", what), h("p", next.map((part) => (typeof part === "string" ? inlineCode(part) : part))));

export const notice = (tone, ...content) => h(`.notice.${tone}`, content);

export const rows = (items) => h("ul.rows", items);

/** Returns one row of a list. `lead` comes first, and is usually a status. */
export const row = (key, { lead, title, detail, aside, actions }) =>
  h("li.row", { key },
    lead && h(".row-lead", lead),
    h(".row-main", typeof title === "string" ? h("span.title", title) : title, detail && h(".detail", detail)),
    aside && h(".row-aside", aside),
    actions && h(".actions", actions));

export const joinWithDots = (...parts) => parts.filter(Boolean).flatMap((part, at) => (at ? [" · ", part] : [part]));

/** Returns a list of terms and values, without the terms that have no value. */
export const definitionList = (entries) =>
  h("dl.facts", Object.entries(entries).map(([term, value]) => (value ? h("", h("dt", term), h("dd", value)) : null)));

export const codeBlock = (value) => h("pre", { tabindex: 0 }, typeof value === "string" ? value : pretty(value));

export const disclosure = (key, summary, ...content) => h("details", { key }, h("summary", summary), content);

export const tabs = (label, entries, current) =>
  h("nav.tabs", { "aria-label": label },
    entries.map(([href, text]) => h("a", { href, "aria-current": href === current && "page" }, text)));
