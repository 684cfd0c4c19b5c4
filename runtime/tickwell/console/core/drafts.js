// What was typed and not saved. It stays in memory, since a browser's storage is not encrypted.

/** A map that outlasts its page. While it holds anything, the browser asks before the tab closes. */
export function keptDrafts() {
  const drafts = new Map();
  addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());
  return drafts;
}
