// A tag's readings, periods and outliers. Only each pixel column's extremes are drawn, so it is quick at any zoom.
//
// A series has `times`, `values` and `flags` (a label, plus GAP_FOLLOWS) of equal length, and `periods`.
// `judged`, if there, is drawn over the values: their mean over a `cycle`.
// `heldUntil` marks a tag that is sent on change.

import { timeTicks } from "./clock.js";
import { shape } from "./dom.js";
import { box, diamond, frame, lastAt, lengthOf, pair, placer, valueAxis } from "./frame.js";
import { OUTLIER } from "./strip.js";
import { number } from "./words.js";

export const GAP_FOLLOWS = 4;
const DOTS_UP_TO = 120;
const PIXELS_A_CYCLE = 20;
const PIXELS_A_LETTER = 6.5;

export const isOutlier = (series, i) => (series.flags[i] & ~GAP_FOLLOWS) === OUTLIER;

/** Whether `time` lies in a gap or outside the readings, and none is within `reach`. */
export function isInGap({ times, flags, step }, time, reach) {
  const i = lastAt(times, time);
  const broken = i < 0 || i === times.length - 1 || flags[i] & GAP_FOLLOWS;
  return Boolean(broken) && ![times[i], times[i + 1]].some((each) => Math.abs(each - time) <= Math.max(reach, step));
}

const isPlottable = (value) => Math.abs(value) < 1e300;

/** Positions of the points to draw, among the outliers or among the rest. A null breaks the line. */
function thinned(series, values, range, width, outliers) {
  const [{ times, flags }, [from, to], place] = [series, range, placer(range, width)];
  const kept = [];
  let [column, low, high, end, broken] = [NaN, -1, -1, -1, false];
  // A held value goes on from the column's last reading.
  const flush = () => low >= 0 && kept.push(...new Set([Math.min(low, high), Math.max(low, high), series.heldUntil ? end : low]));
  const last = Math.min(times.length - 1, lastAt(times, to) + 1);
  for (let i = Math.max(0, lastAt(times, from) - 1); i <= last; i++) {
    if (!isPlottable(values[i])) {
      broken = true;
    } else if (isOutlier(series, i) === outliers) {
      const here = Math.floor(place(times[i]));
      if (here !== column) {
        flush();
        if (broken && !outliers && here - column > 1) kept.push(null);
        [column, low, high] = [here, i, i];
      }
      if (values[i] < values[low]) low = i;
      if (values[i] > values[high]) high = i;
      [end, broken] = [i, false];
    }
    if (flags[i] & GAP_FOLLOWS) broken = true;
  }
  flush();
  return kept;
}

/** The scale fits the signal. It stretches only so far for outliers, which must not flatten the trend. */
export function scaleFor(signal, outliers = [], least = 0) {
  const fitted = signal.length ? signal : outliers;
  const [low, high] = [fitted.reduce((a, b) => Math.min(a, b)), fitted.reduce((a, b) => Math.max(a, b))];
  const spread = Math.max(high - low > 1e-300 ? high - low : Math.abs(high) / 100 + 1e-300, Math.abs(high) * 1e-12, least) + (high || low ? 0 : 1);
  const near = outliers.filter((value) => value >= low - spread / 2 && value <= high + spread / 2);
  const margin = (spread - (high - low)) / 2 + spread / 10;
  return [Math.min(low, ...near) - margin, Math.max(high, ...near) + margin];
}

function line(series, values, points, x, y) {
  return points.map((i, n) => {
    if (i === null) return "";
    const begins = (points[n - 1] ?? null) === null;
    const place = pair(x(series.times[i]), y(values[i]));
    if (!series.heldUntil) return begins ? `M${place}h0` : `L${place}`;
    const next = points[n + 1] ?? null;
    return `${begins ? "M" : "L"}${place}H${x(next === null ? series.heldUntil(i) : series.times[next]).toFixed(1)}`;
  }).join("");
}

/** Each period that has room says its mean. */
function means(periods, x, y, { width, height }) {
  return periods.map(({ start, end, mean, tolerance, flat }) => {
    const [left, right] = [Math.max(0, x(start)), Math.min(width, x(end))];
    const text = flat ? "flat" : number(mean, tolerance);
    return right - left > PIXELS_A_LETTER * (text.length + 2) && shape("text", {
      class: "mean", x: `${(50 * (left + right) / width).toFixed(2)}%`, y: y(mean) < height / 2 ? height - 6 : 13,
    }, text);
  });
}

/** A `bare` one has no axis or text. */
export function trend(series, range, size, { bare = false } = {}) {
  const { times } = series;
  const { width, height } = size;
  // Cycles too dense to see would only flatten their mean.
  const dense = lengthOf(range) / series.cycle > width / PIXELS_A_CYCLE;
  const [values, judged] = series.judged && dense ? [series.judged, null] : [series.values, series.judged];
  const inRange = (i) => i !== null && times[i] >= range[0] && times[i] <= range[1];
  const points = thinned(series, values, range, width, false);
  const outliers = thinned(series, values, range, width / 3, true).filter(inRange);
  const periods = series.periods.filter(({ start, end }) => end >= range[0] && start <= range[1]);
  const few = points.length <= DOTS_UP_TO;
  const seen = points.filter((i) => inRange(i) || (i !== null && few)).map((i) => values[i]);
  if (!seen.length && !outliers.length) {
    const why = times.some((_, i) => inRange(i)) ? "No good readings" : "No readings in this time";
    return frame(size, {}, !bare && shape("text", { class: "nothing", x: "50%", y: "50%" }, why));
  }
  const edges = ({ mean, tolerance }) => [mean + (tolerance ?? 0), mean - (tolerance ?? 0)];
  const scale = scaleFor([...seen, ...periods.flatMap(edges).filter(isPlottable)], outliers.map((i) => values[i]), series.least);
  const [x, y] = [placer(range, width), placer(scale.toReversed(), height)];
  const { captions, ...grid } = bare ? {} : valueAxis(scale, range, timeTicks(range, width), size);
  const spanning = (period, top, bottom) => box(x(period.start), top, Math.max(0.5, x(period.end) - x(period.start)), bottom - top);
  const mark = bare || outliers.length > 150 ? 3 : 4.5;
  const spike = (i) => {
    const [left, top] = [x(times[i]), y(values[i])];
    if (top >= 0 && top <= height) return diamond(left, top, mark);
    return `M${pair(left, top < 0 ? 0 : height)}l${mark} ${top < 0 ? 2 * mark : -2 * mark}h${-2 * mark}z`;
  };
  return frame(size, {
    ...grid,
    [periods.length > width / 12 ? "shade crowded" : "shade"]: periods.map((period) => spanning(period, -1, height + 1)).join(""),
    band: periods.map((period) => spanning(period, ...edges(period).map(y))).join(""),
    [judged ? "line pale" : "line"]: line(series, values, points, x, y),
    judged: judged && line(series, judged, thinned(series, judged, range, width, false), x, y),
    dots: few && !bare && points.filter(inRange).map((i) => `M${pair(x(times[i]), y(values[i]))}h0`).join(""),
    "mark-outlier": outliers.map(spike).join(""),
  }, captions, !bare && means(periods, x, y, size));
}
