// Labels over time. They differ in shape as well as colour: a bar, tall hatching, a diamond, dots, an outline.

import { el } from "./dom.js";
import { box, diamond, frame, lastAt, pair, placer } from "./frame.js";

export const LABELS = ["unknown", "steady", "transient", "outlier", "off"];
export const [UNKNOWN, STEADY, TRANSIENT, OUTLIER, OFF] = LABELS.keys();
const STATES = [TRANSIENT, UNKNOWN, OFF, STEADY]; // of two that fill a column equally, the first is drawn
const NARROWEST_PERIOD = 4; // pixels

/** A strip is a run of stretches, each with a bit for every label given in it. `rows` are [start, end, label]. */
export function stretches(rows) {
  const given = rows.filter(([, , label]) => label);
  return {
    starts: Float64Array.from(given, ([start]) => start),
    ends: Float64Array.from(given, ([, end]) => end),
    seen: Uint8Array.from(given, ([, , label]) => 1 << LABELS.indexOf(label)),
  };
}

/** For each label, how much of each pixel column it takes. */
function columnShares({ starts, ends, seen }, range, width) {
  const shares = LABELS.map(() => new Float32Array(width));
  const [[from, to], place] = [range, placer(range, width)];
  for (let i = Math.max(0, lastAt(starts, from)), last = lastAt(starts, to); i <= last; i++) {
    const first = i;
    while (i < last && seen[i + 1] === seen[i] && ends[i] === starts[i + 1]) i++;
    if (ends[i] < from) continue;
    const left = Math.min(width - 1e-3, Math.max(0, place(starts[first])));
    const right = Math.min(width, Math.max(left + 1e-3, place(ends[i])));
    for (let label = 0; seen[i] >> label; label++) {
      if (!(seen[i] >> label & 1)) continue;
      for (let x = Math.floor(left); x < right; x++) shares[label][x] += Math.min(right, x + 1) - Math.max(left, x);
    }
  }
  return shares;
}

/** [left, width] of each run of columns that pass `keep`. */
function runs(width, keep) {
  const found = [];
  for (let x = 0; x < width; x++) {
    if (!keep(x)) continue;
    if (found.length && found.at(-1)[0] + found.at(-1)[1] === x) found.at(-1)[1]++;
    else found.push([x, 1]);
  }
  return found;
}

function marks(shares, { width, height }) {
  const main = Array.from({ length: width }, (_, x) => STATES.reduce((best, label) => (shares[label][x] > (shares[best]?.[x] ?? 0) ? label : best), null));
  const draw = (keep, mark) => runs(width, keep).map(([left, wide]) => mark(left, wide)).join("");
  const filled = (label, part) => draw((x) => main[x] === label, (left, wide) => box(left, height * (1 - part) / 2, wide, height * part));
  // What is too brief to fill a column is a notch at the edge, unless it only spills over from the next.
  const brief = (label, top) => draw(
    (x) => shares[label][x] > 0 && ![main[x - 1], main[x], main[x + 1]].includes(label),
    (left, wide) => box(left, top, Math.max(wide, 1.5), height / 2));
  const spikes = runs(width, (x) => shares[OUTLIER][x] > 0);
  const crowded = spikes.length > Math.max(3, width / 30);
  return {
    "mark-steady": filled(STEADY, 0.45),
    "mark-off": filled(OFF, 0.45),
    "mark-transient": filled(TRANSIENT, 0.94),
    "mark-unknown": draw((x) => main[x] === UNKNOWN, (left, wide) => `M${pair(left, height / 2)}h${wide}`),
    "brief transient": brief(TRANSIENT, 0),
    "brief unknown": brief(UNKNOWN, height / 2),
    [crowded ? "mark-outlier crowded" : "mark-outlier"]: crowded
      ? spikes.map(([left, wide]) => box(left, height - 3, Math.max(wide, 1.5), 3)).join("")
      : spikes.map(([left, wide]) => diamond(left + wide / 2, height / 2, Math.min(5, height / 2))).join(""),
  };
}

/** Each of `periods` gets a cap at either end, which tells apart two that follow each other at once. */
export function strip(labels, range, size, periods = []) {
  const x = placer(range, size.width);
  const caps = periods.filter(({ start, end }) => x(end) - x(start) >= NARROWEST_PERIOD)
    .flatMap(({ start, end, open }) => (open ? [start] : [start, end]))
    .filter((time) => time >= range[0] && time <= range[1]);
  const paths = marks(columnShares(labels, range, size.width), size);
  return frame(size, { caps: caps.map((time) => `M${pair(x(time), 0)}v${size.height}`).join(""), ...paths });
}

/** `names` are labels, or "period" for the marks of a trend. */
export function legend(...names) {
  const size = { width: 26, height: 14 };
  const swatch = (name) => (name === "period"
    ? frame(size, { shade: box(0, 0, 26, 14), band: box(0, 4, 26, 6) })
    : strip(stretches([name === "outlier" ? [0.5, 0.5, name] : [0, 1, name]]), [0, 1], size, name === "steady" ? [{ start: 0.03, end: 0.97 }] : []));
  return el("p", { class: "legend" }, names.map((name) => el("span", {}, swatch(name), name === "period" ? "period's mean ± tolerance" : name)));
}

/** One row of a chart: a name, a drawing and a figure. */
export const lane = (name, drawing, figure = "", style = "") =>
  el("div", { class: `lane ${style}` }, el("span", { class: "label" }, name), drawing, el("span", { class: "figure" }, figure));
