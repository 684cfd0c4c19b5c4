// A live list that is read a page at a time, so that its cost does not grow with what is stored.

import { h } from "../core/dom.js";
import { live } from "../core/live.js";

/** `draw` is given {limit, offset}, and gives [content, whether there is more]. */
export function paged(datasets, limit, draw, [earlier, later] = ["Newer", "Older"]) {
  let offset = 0;
  const turn = (text, by, isPossible) =>
    h("button", { key: text, type: "button", disabled: !isPossible, onclick: () => go(offset + by) }, text);
  const go = async (to) => {
    offset = to;
    await region.refresh();
    if (region.getBoundingClientRect().top < 0) region.scrollIntoView();
  };
  const region = live(datasets, async () => {
    const [content, hasMore] = await draw({ limit, offset });
    return [content, (hasMore || offset > 0) && h(".pager", turn(earlier, -limit, offset > 0), turn(later, limit, hasMore))];
  });
  region.restart = () => go(0);
  return region;
}
