// The facts of one piece of durable work.

import { query } from "../core/api.js";
import { h } from "../core/dom.js";
import { isEmpty } from "../core/json.js";
import { time } from "../core/words.js";
import { block, fold, section } from "./layout.js";

export const factsOf = (workId, place) => query("ledger", { filter: { workId } }, place);

export const ledger = (facts, ...aside) =>
  section("Ledger", h(".folds.card", facts.map(({ id, kind, ts, data }) =>
    fold(id, [h("code", kind), h("span.detail", time(ts))], block(isEmpty(data) ? "No data." : data)))), aside);
