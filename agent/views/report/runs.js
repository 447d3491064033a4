// A time axis that skips the long pauses between runs.

import { lastAt } from "../shared/frame.js";
import { GAP_FOLLOWS } from "../shared/trend.js";

const [ONE_SKIP, ALL_SKIPS] = [0.02, 0.25]; // what they keep of the axis, as a share of the time with readings
const SHORTEST_SKIP = 3; // times what it keeps
const WORTH_SKIPPING = 0.25; // of the record
const LONE_READINGS = 0.05; // of the record: so far apart, they hold no run together

/** [start, end] of each stretch in which a tag has readings, or holds its value. */
function coveredBy({ times, flags, finals, step }, farthest) {
  if (finals) return finals;
  const found = [];
  times.forEach((time, i) => {
    if (!i || flags[i - 1] & GAP_FOLLOWS || time - times[i - 1] > farthest) found.push([time, time]);
    found.at(-1)[1] = time + Math.min(step, farthest / 10);
  });
  return found;
}

/** Those of all tags at once, the longest first. */
function pausesOf(tags, [first, last]) {
  const covered = tags.flatMap((tag) => coveredBy(tag, LONE_READINGS * (last - first))).sort(([a], [b]) => a - b);
  const pauses = [];
  let reached = first;
  for (const [start, end] of covered) {
    if (start > reached) pauses.push([reached, start]);
    reached = Math.max(reached, end);
  }
  return pauses.sort((a, b) => b[1] - b[0] - (a[1] - a[0]));
}

export const totalOf = (stretches) => stretches.reduce((total, [start, end]) => total + end - start, 0);

/** Straight between the corners, and at a slope of one beyond them. */
const through = (from, to) => (value) => {
  const at = lastAt(from, value);
  if (at < 0 || at === from.length - 1) return at < 0 ? value : to[at] + value - from[at];
  return to[at] + (value - from[at]) * (to[at + 1] - to[at]) / (from[at + 1] - from[at]);
};

/** What makes a range of times skip: its `skips`, `along` from a time to its place, and `back`. */
export function skipping(tags, whole) {
  const pauses = pausesOf(tags, whole);
  const read = whole[1] - whole[0] - totalOf(pauses);
  const kept = (count) => Math.max(1, read * Math.min(ONE_SKIP, ALL_SKIPS / count));
  const long = pauses.slice(0, 1 + pauses.findLastIndex(([start, end], at) => end - start > SHORTEST_SKIP * kept(at + 1)));
  const skips = totalOf(long) > WORTH_SKIPPING * (whole[1] - whole[0]) ? long.sort(([a], [b]) => a - b) : [];
  let skipped = 0;
  const places = skips.flatMap(([start, end]) => [start - skipped, end - (skipped += end - start - kept(skips.length))]);
  return { skips, along: through(skips.flat(), places), back: through(places, skips.flat()) };
}
