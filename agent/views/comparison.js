// The page of `compare`: each tag's readings, over a strip of labels for each method.

import { begin, drawing, refresh, scope } from "./report/scope.js";
import { setClock, stamp } from "./shared/clock.js";
import { byId, el } from "./shared/dom.js";
import { axis, lastAt } from "./shared/frame.js";
import { unpackDocument, unpackTrend } from "./shared/packed.js";
import { lane, legend, strip } from "./shared/strip.js";
import { isInGap, trend } from "./shared/trend.js";
import { note } from "./shared/words.js";

function methodLanes(tag) {
  const explain = (time, reach) => {
    const i = Math.max(0, lastAt(tag.times, time));
    if (isInGap(tag, time, reach)) return ["No reading", stamp(time)];
    return [Number.isNaN(tag.values[i]) ? "Bad reading" : `${+tag.values[i].toPrecision(8)}`, stamp(tag.times[i])];
  };
  return [
    lane("", drawing(210, (size) => trend({ ...tag, periods: [] }, scope.range, size), explain), "", "values"),
    lane("", drawing(30, ({ width }) => axis(scope.range, width)), "", "axis"),
    ...tag.strips.toReversed().map((labels) => lane(
      [el("b", {}, labels.title[0]), " ", note(labels.title[1])], drawing(18, (size) => strip(labels, scope.range, size), explain))),
    legend("steady", "transient", "unknown", "outlier"),
  ];
}

async function compare({ document: described, trends }) {
  const { tags, offsets } = await unpackDocument(described);
  await Promise.all(tags.map((tag, at) => unpackTrend(tag, trends[at])));
  setClock(offsets);
  begin(Math.min(...tags.map(({ first }) => first)), Math.max(...tags.map(({ times }) => times.at(-1))), tags);
  document.querySelectorAll(".methods").forEach((place, at) => place.append(...methodLanes(tags[at])));
  refresh();
}

compare(JSON.parse(byId("packed").textContent));
