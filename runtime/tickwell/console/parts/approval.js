// Draws a request for approval, always from its own record and never from a chat message about it.

import { path, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { escapeInvisible, now, relativeTime, time } from "../core/format.js";
import { pretty } from "../core/json.js";
import { button, toast } from "./buttons.js";
import { codeBlock, disclosure, joinWithDots, link, row } from "./layout.js";
import { status } from "./status.js";

const previewLines = ({ preview, program, effect }) => escapeInvisible(preview ?? `Let ${program} perform ${effect}`).split("\n");

/** Returns a one-line summary. It has no Approve button, because a person must see the whole action first. */
export const approvalRow = (approval) =>
  row(approval.id, {
    title: h(".titled", h("span.title.clamp", previewLines(approval)[0]), status("awaiting_human", approval.claim ? "To claim" : "To approve")),
    detail: ["Expires ", time(approval.expiresAt, relativeTime)],
    actions: link(path`#/runs/${approval.traceRef}`, "Review", ".button"),
  });

export function approvalCard(approval) {
  const { id, program, effect, input, preview, claim, expiresAt, traceRef, status: stored } = approval;
  const state = stored === "pending" && expiresAt < now() ? "expired" : stored;
  const answer = (decision, said) => () => post(path`/v1/approvals/${id}`, { decision }).then(() => toast(said));
  const [summary, ...terms] = previewLines(approval);
  const exact = codeBlock(escapeInvisible(pretty(input ?? null)));
  const [yes, no] = claim ? ["Take it", "Leave it"] : ["Approve", "Deny"];
  return h(`article.approval${state === "pending" ? ".pending" : ""}`, { key: id },
    state === "pending" ? status("awaiting_human", claim ? "Mail to claim" : "Waiting for approval") : status(state),
    h("h3", summary),
    terms.length > 0 && codeBlock(terms.join("\n")),
    preview || state !== "pending" ? disclosure("input", `Exact input to ${effect}`, exact) : exact,
    h("footer",
      h(".detail", joinWithDots(link(path`#/runs/${traceRef}`, program), state === "pending" && ["expires ", time(expiresAt, relativeTime)])),
      state === "pending" && h(".actions",
        button(no, answer("deny", claim ? "Left." : "Denied.")),
        button(yes, answer("approve", claim ? "Taken." : "Approved."), { kind: ".primary" }))));
}
