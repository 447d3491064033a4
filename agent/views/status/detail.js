// One tag in full.

import { moment, stamp } from "../shared/clock.js";
import { el } from "../shared/dom.js";
import { SECOND, count, marked, note, number, periodWords, span, tagName } from "../shared/words.js";
import { chart, presentPeriod } from "./chart.js";
import { link, place } from "./place.js";
import { amount, facts, isCurrent, labelWord, outlook, reading, remarks, seconds, since, tagBadge, valueOf, why } from "./words.js";

const STATISTICS = {
  kelly: ({ kelly_share: share }) => share != null && `${Math.round(100 * share)} % of the window is near its mean`,
  slope: ({ slope_t: t }) => t != null && `t = ${number(t, 1)}`,
  forest: ({ forest_score: score }) => score != null && `score ${number(score, 0.1)}`,
  spread: ({ spread_range: range }, tag) => range != null && `range ${amount(range, tag)}`,
};
const ZOOMS = { 600: "10 min", 3600: "1 h", 21600: "6 h", 86400: "24 h", 604800: "7 d", "": "All" };
const WINDOWS_AT_FIRST = 6;
const LISTED = 8;

/** A tag opens on the shortest time that holds several of its windows. */
export function tagLink({ name, window_seconds: window }) {
  return link({ tag: name, seconds: window && Object.keys(ZOOMS).find((length) => length >= WINDOWS_AT_FIRST * window) });
}

function readout(tag, at) {
  if (at == null) return "Point at the chart, or touch it, to read a value. The final label follows later, once the next readings are in.";
  const { time, low, high, judged, live, label } = tag.trend;
  const value = low[at] === high[at] ? reading(low[at], tag) : `${reading(low[at], { ...tag, unit: "" })} to ${reading(high[at], tag)}`;
  const basis = judged[at] != null && (tag.totaliser || tag.cycle_seconds) ? ` (judged: ${amount(judged[at], tag)})` : "";
  return `${stamp(Date.parse(time[at]))} · ${low[at] == null ? "bad reading" : value}${basis} · live: ${live[at]} · final: ${label[at] ?? "not yet"}`;
}

function trendCard(tag, view, width, pointer) {
  if (!tag.trend.time.length) return el("p", { class: "card empty" }, "The trend starts with the next reading.");
  const chosen = place().seconds ?? "";
  const { node, picked } = chart(tag, view, chosen * SECOND, width, pointer);
  const chip = ([length, text]) => el("a", { class: "chip", href: link({ seconds: length }), "aria-current": length === chosen && "true" }, text);
  return el("figure", { class: "card" },
    el("div", { class: "tools" },
      el("nav", { class: "chips", "aria-label": "Time shown" }, Object.entries(ZOOMS).map(chip)),
      el("p", { class: "note readout" }, readout(tag, picked))),
    node);
}

function checks(tag, view) {
  const sample = isCurrent(tag, view) ? tag.sample : {};
  return Object.entries(view.status.checks).map(([check, title]) => [title, marked(sample[check] ?? "unknown"), note(STATISTICS[check]?.(sample, tag))]);
}

function settings(tag, when) {
  const { sample } = tag;
  return [
    ["Window", tag.window_seconds ? seconds(tag.window_seconds) : "being learned", tag.on_change && note("sent on change")],
    ["Tolerance", tag.tolerance == null ? "being learned" : `± ${amount(tag.tolerance, tag)}`],
    sample && ["Last reading", when(sample.time), note(sample.value == null ? "" : `${reading(sample.value, tag)}, `, labelWord(sample.live, sample.reason))],
  ];
}

/** The newest first. The last one is listed even if it lies before the time shown. */
function latest(events, last, row) {
  const all = events.length ? events : [last].filter(Boolean);
  return [...all.slice(-LISTED).reverse().map(row), all.length > LISTED && [`and ${count(all.length - LISTED)} more in the chart`]];
}

function periods(tag, view, when) {
  const [open, present] = [tag.open_period, presentPeriod(tag, view)];
  const length = ({ start, end }) => span(Date.parse(end) - Date.parse(start));
  return [
    present && present !== open && [`Since ${when(present.start)}`, periodWords(present, tag), note("not final yet")],
    open && [`Since ${when(open.start)}`, periodWords(open, tag), note(present === open ? "still open" : `final up to ${when(open.end)}`)],
    ...latest(tag.periods, tag.last_period, (period) => [when(period.start), periodWords(period, tag), note(length(period))]),
  ];
}

export function detailView(view, width, pointer) {
  const tag = view.tag;
  const when = (time) => moment(Date.parse(time), view.now);
  const panel = (title, rows) => el("section", { class: "card" }, el("h3", {}, title), rows.some(Boolean) ? facts(rows) : note("None yet"));
  return [
    el("a", { class: "chip", href: link({ tag: "", seconds: "" }) }, "← All tags"),
    el("div", { class: "heading" }, el("h2", {}, tagName(tag.name)), valueOf(tag, view)),
    el("p", { class: "verdict" }, tagBadge(tag, view), note(since(tag, view)), outlook(tag, view), remarks(tag)),
    el("p", { class: "why" }, why(tag, view)),
    trendCard(tag, view, width, pointer),
    el("div", { class: "panels" },
      panel("Steady periods", periods(tag, view, when)),
      panel("Outliers", latest(tag.outliers, tag.last_outlier, ({ time, value }) => [when(time), reading(value, tag)])),
      panel("Detectors, on the last reading", checks(tag, view)),
      panel("Settings", settings(tag, when))),
  ];
}
