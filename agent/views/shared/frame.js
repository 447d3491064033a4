// What every drawing stands on: its frame, and its axes.

import { skipsOf, timeTicks } from "./clock.js";
import { shape } from "./dom.js";
import { number } from "./words.js";

export const pair = (x, y) => `${+x.toFixed(1)} ${+y.toFixed(1)}`;
export const box = (left, top, width, height) => `M${pair(left, top)}h${+width.toFixed(1)}v${+height.toFixed(1)}H${+left.toFixed(1)}z`;
export const diamond = (x, y, size) => `M${pair(x, y - size)}l${size} ${size}l${-size} ${size}l${-size} ${-size}z`;

/** The position of the last item at or before `time`, or -1. */
export function lastAt(items, time, timeOf = (item) => item) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (timeOf(items[middle]) <= time) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** From a value in `range` to a place in `pixels`. What lies far outside stays just far enough to be cut off.
 *  A range of times may have `skips`, [start, end], and then `along` gives a time's place on the shortened axis. */
export function placer(range, pixels) {
  const along = range.along ?? Number;
  const [from, to] = range.map(along);
  return (value) => Math.max(-50, Math.min(51, (along(value) - from) / (to - from))) * pixels;
}

export const lengthOf = (range) => range.map(range.along ?? Number).reduce((from, to) => to - from);

/** [left, right] of each skip in view. */
function skipsIn(range, width) {
  const x = placer(range, width);
  return skipsOf(range).map((ends) => ends.map((time) => Math.max(0, Math.min(width, x(time)))));
}

/** `paths` are outlines by their class. They stretch with the page, as on paper, and the `texts` keep their shape. */
export function frame({ width, height }, paths, ...texts) {
  const drawn = Object.entries(paths).filter(([, d]) => d).map(([name, d]) => shape("path", { class: name, d }));
  return shape("svg", { class: "frame", height },
    shape("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none" }, drawn), texts);
}

/** [value, text] for about `most` round values. */
export function valueTicks([low, high], most) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = [1, 2, 5, 10].map((size) => size * power).find((size) => (high - low) / size <= most);
  const values = Array.from({ length: most + 1 }, (_, at) => (Math.ceil(low / step) + at) * step);
  return values.filter((value) => value <= high).map((value) => [value, number(value, step * 10.001)]);
}

/** The grid, the skips and the captions of a plot whose values run over `scale`, and whose `ticks` lie along `range`. */
export function valueAxis(scale, range, ticks, { width, height }) {
  const [x, y] = [placer(range, width), placer(scale.toReversed(), height)];
  const values = valueTicks(scale, 6);
  return {
    grid: [...values.map(([value]) => `M${pair(0, y(value))}H${width}`), ...ticks.map(([at]) => `M${pair(x(at), 0)}V${height}`)].join(""),
    skip: skipsIn(range, width).map(([left, right]) => box(left, 0, right - left, height)).join(""),
    captions: values.map(([value, text]) => shape("text", { class: "caption", y: y(value).toFixed(1) }, text)),
  };
}

/** The axis below a drawing. `ticks` are [place, text, a second line]. */
export function axis(range, width, ticks = timeTicks(range, width)) {
  const x = placer(range, width);
  const texts = ticks.map(([at, ...lines]) => lines.filter(Boolean).map((line, row) => shape("text", {
    x: `${(100 * x(at) / width).toFixed(2)}%`,
    y: 15 + 12 * row,
    "text-anchor": x(at) < 3.2 * line.length ? "start" : x(at) > width - 3.2 * line.length ? "end" : "middle",
  }, line)));
  const breaks = skipsIn(range, width).map(([left, right]) => `M${pair((left + right) / 2 - 3.5, 6)}l3-6m4 0l-3 6`);
  return frame({ width, height: 30 }, { ticks: [...ticks.map(([at]) => `M${pair(x(at), 0)}v4`), ...breaks].join("") }, texts);
}
