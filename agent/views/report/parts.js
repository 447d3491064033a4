// The further sections, as parts.py describes them.

import { timeTicks } from "../shared/clock.js";
import { el } from "../shared/dom.js";
import { axis, box, diamond, frame, pair, placer, valueAxis, valueTicks } from "../shared/frame.js";
import { lane } from "../shared/strip.js";
import { scaleFor } from "../shared/trend.js";
import { breakable, note, number } from "../shared/words.js";
import { exactly, withRows } from "./data.js";
import { HALF_A_SHEET, drawing, isShown, ofUnit, scope } from "./scope.js";
import { showPeriod, tableCard } from "./table.js";

const COLOURS = 6;
const MARKS = [
  (x, y) => `M${pair(x - 3, y)}a3 3 0 1 0 6 0a3 3 0 1 0-6 0`,
  (x, y) => box(x - 3, y - 3, 6, 6),
  (x, y) => `M${pair(x, y - 4)}l4 7h-8z`,
  (x, y) => diamond(x, y, 4),
];

/** Series differ in their mark, so that they can be told apart without colour. */
const marksOf = (at, places) => ({
  [`points series-${at % COLOURS}${Math.floor(at / MARKS.length) % 2 ? " hollow" : ""} n${at}`]:
    places.map(([x, y, low = y, high = y]) => `${MARKS[at % MARKS.length](x, y)}M${pair(x, low)}V${high.toFixed(1)}`).join(""),
});

function plotCard({ title, x_title: xTitle, y_title: yTitle, over_time: overTime, series }) {
  const isInTime = ([, , , start, end]) => start == null || isShown({ start, end });
  const shown = () => series.map(({ points }) => points.filter(isInTime));
  const everyX = () => shown().flat().map(([x]) => x);
  const range = () => (overTime || !everyX().length ? scope.range : scaleFor(everyX()));
  // A period that reaches into the time shown is marked within it.
  const within = (x) => Math.max(range()[0], Math.min(range()[1], x));
  const ticks = (width) => (overTime ? timeTicks(range(), width) : valueTicks(range(), Math.max(2, Math.floor(width / 80))));
  const draw = (size) => {
    const values = shown().flat().flatMap(([, y, error]) => [y - error, y + error]);
    if (!values.length) return el("p", { class: "empty" }, "Nothing to show here");
    const scale = scaleFor(values);
    const [x, y] = [placer(range(), size.width), placer(scale.toReversed(), size.height)];
    const { captions, ...grid } = valueAxis(scale, range(), ticks(size.width), size);
    const marks = shown().map((points, at) => marksOf(at, points.map(([across, up, error]) => [x(overTime ? within(across) : across), y(up), y(up - error), y(up + error)])));
    return frame(size, Object.assign(grid, ...marks), captions);
  };
  const explain = (time, reach) => shown().flatMap((points, at) => points.filter(([x]) => Math.abs(within(x) - time) < 2 * reach).slice(0, 1)
    .map(([x, y, error]) => `${series[at].name}: ${number(y, error)}${error ? ` ± ${number(error, error)}` : ""} · ${exactly(x)}`));
  const key = ({ name }, at) => el("span", {}, frame({ width: 26, height: 14 }, marksOf(at, [[13, 7]])), name);
  return el("figure", { class: "card padded plot" },
    el("header", { class: "heading" }, el("h3", {}, title, " ", note(yTitle === title ? "" : yTitle)), series.length > 1 && el("p", { class: "legend" }, series.map(key))),
    lane("", drawing(180, draw, overTime && explain, { overTime, onPaper: HALF_A_SHEET }), "", "values"),
    lane("", drawing(30, ({ width }) => everyX().length > 0 && axis(range(), width, ticks(width)), null, { overTime, onPaper: HALF_A_SHEET }), "", "axis"),
    !overTime && el("p", { class: "note axis-title" }, xTitle));
}

function factsCard({ title, figures, lines }) {
  const link = (line) => Object.assign(el("button", { class: "link" }, breakable(line.link)), { onclick: () => showPeriod(line) });
  return el("article", { class: "card padded facts" },
    el("h3", {}, title),
    el("ul", { class: "figures" }, figures.map(([figure, caption]) => el("li", {}, el("b", {}, figure), ` ${caption}`))),
    lines.map((line) => [line.heading && el("h4", {}, line.heading), el("p", { class: !line.link && !line.heading && "note" }, line.link && [link(line), " "], line.text)]));
}

const CARDS = { plot: plotCard, facts: factsCard };

export function furtherSection({ id, title, lead, parts }) {
  const section = el("section", { id }, el("header", { class: "bar" }, el("h2", {}, title)), el("p", { class: "note" }, lead));
  for (const part of parts) {
    const owned = (card) => (part.unit == null ? card : ofUnit(part.unit, card));
    if (part.kind in CARDS) {
      if (!section.lastChild.matches(".plots")) section.append(el("div", { class: "plots" }));
      section.lastChild.append(owned(CARDS[part.kind](part)));
    } else {
      const table = part.kind === "table" && withRows(part);
      section.append(owned(table ? tableCard(() => table) : el("p", { class: "card padded" }, part.text)));
    }
  }
  return section;
}
