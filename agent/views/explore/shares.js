// The steady share for each pair of window and tolerance. A click takes that pair.

import { exactly, report } from "../report/data.js";
import { el, show } from "../shared/dom.js";
import { count } from "../shared/words.js";
import { ask } from "./ask.js";
import { durations, nearest, sizeOf, sizes } from "./ladders.js";

const [ROWS, COLUMNS] = [6, 6];
const SHADES = 5;

export const sharesCard = el("div", { class: "shares" });
let grid = null;

/** `length` steps, `stride` apart, of which one is the nearest to `size`. */
function around(ladder, size, length, stride) {
  const at = nearest(ladder, size);
  const steps = ladder.filter((_, place) => (place - at) % stride === 0);
  const first = Math.max(0, Math.min(Math.floor(at / stride) - 2, steps.length - length));
  return steps.slice(first, first + length).map(([, text]) => text);
}

/** Whether `steps` reach as far as the ladder's nearest to `size`. */
function spans(steps, ladder, size) {
  const [step] = ladder[nearest(ladder, size)];
  return sizeOf(steps[0]) <= step && step <= sizeOf(steps.at(-1));
}

function basis({ tags, studied }) {
  const names = Object.keys(studied);
  const cut = names.find((name) => studied[name] > report.tags.get(name).first);
  const which = tags.length > 1 && `The mean of ${names.length < tags.length ? `${names.length} of the ` : "the "}${count(tags.length)} tags`;
  return [which, cut && `${which ? "from" : "From"} ${exactly(studied[cut])} on`].filter(Boolean).join(", ");
}

function drawShares() {
  const { choice, windows, tolerances, rows } = grid;
  const { window, tolerance } = choice.settings;
  const cell = (length, size, part) => el("td", {}, el("button", {
    class: `shade-${Math.round((part ?? 0) * SHADES)}`,
    "data-window": length,
    "data-tolerance": size,
    "aria-label": `Window ${length}, tolerance ${size}`,
    "aria-pressed": String(Boolean(window && tolerance && sizeOf(window) === sizeOf(length) && tolerance === size)),
  }, part == null ? "·" : Math.round(100 * part)));
  show(sharesCard,
    el("h3", {}, "Steady share, %"),
    el("table", {},
      el("tr", {}, el("th", {}, "±"), tolerances.map((size) => el("th", { scope: "col" }, size))),
      windows.map((length, row) => el("tr", {}, el("th", { scope: "row" }, length), tolerances.map((size, column) => cell(length, size, rows[row]?.[column]))))),
    el("p", { class: "note" }, basis(choice)));
}

/** The table stays as it is while window and tolerance move within it. `middle` has the sizes that it is laid round.
 *  Each row waits until the page is `idle`, so that it takes no core from a trend. */
export async function showShares(choice, middle, idle) {
  const key = JSON.stringify([choice.pattern, choice.settings.cycle, choice.settings.totaliser, middle.suffix]);
  const [lengths, bands] = [durations(report.tags.get(choice.tags[0])), sizes(middle.tolerance, [1, 2, 5], middle.suffix)];
  const stays = grid?.key === key && spans(grid.windows, lengths, middle.window) && spans(grid.tolerances, bands, middle.tolerance);
  if (stays) return drawShares(Object.assign(grid, { choice }));
  const [windows, tolerances] = [around(lengths, middle.window, ROWS, 2), around(bands, middle.tolerance, COLUMNS, 1)];
  const mine = (grid = { key, choice, windows, tolerances, rows: [] });
  drawShares();
  for (const window of windows) {
    await idle();
    if (grid !== mine) return;
    // A pair that the tag's other settings don't allow stays blank.
    mine.rows.push((await ask("shares", { pattern: choice.pattern, window, tolerances }).catch(() => ({}))).shares);
    if (grid !== mine) return;
    drawShares();
  }
}
