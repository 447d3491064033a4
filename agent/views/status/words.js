// A live state as an operator reads it.

import { moment } from "../shared/clock.js";
import { el } from "../shared/dom.js";
import { SECOND, capital, marked, number, span } from "../shared/words.js";

const REASONS = {
  warming_up: "warming up",
  gap: "after a gap",
  bad_value: "bad value",
  frozen: "frozen",
  stale: "silent",
  duplicate_time: "repeated time",
};

export const seconds = (length) => span(length * SECOND);

/** The time by the clock of a tag or a unit. */
export const nowOf = (subject, view) => view.now + (subject.ahead_seconds ?? 0) * SECOND;

export const isCurrent = (tag, view) => Boolean(tag.sample) && tag.reason !== "stale" && !tag.overdue_seconds && !view.stale;

/** "since 14:05 · 3 h 12 min". No duration is claimed for a state that may have ended unseen. */
export function since(subject, view) {
  if (!subject.since) return "";
  const [began, now] = [Date.parse(subject.since), nowOf(subject, view)];
  if (view.stale) return `since ${moment(began, Date.now())}`;
  return `since ${moment(began, now)}${subject.overdue_seconds ? "" : ` · ${span(Math.floor((now - began) / SECOND) * SECOND)}`}`;
}

export const reading = (value, tag) => `${number(value, tag.totaliser ? 10 : tag.tolerance)} ${tag.unit}`.trim();
export const amount = (value, tag) => `${number(value, tag.tolerance)} ${tag.judged_unit}`.trim();

/** What is judged: the reading, its mean over a cycle, or a totaliser's rate. */
export function valueOf(tag, view) {
  const value = tag.sample?.[tag.totaliser || tag.cycle_seconds ? "judged" : "value"];
  const basis = tag.cycle_seconds && value != null && el("span", { class: "note" }, `${seconds(tag.cycle_seconds)} mean`);
  return el("span", { class: isCurrent(tag, view) ? "value" : "value old" }, value == null ? "–" : amount(value, tag), basis);
}

/** A state's shape and word. While it is stale, it is only what the state was. */
export function badge(kind, word, { stale }) {
  return stale && word !== "unknown" ? marked("unknown", `Last seen: ${word}`) : marked(kind, capital(word));
}

export const kindOf = (tag) => (["waiting", "overdue"].includes(tag.group) ? "unknown" : tag.group);

export function tagBadge(tag, view) {
  if (tag.reason === "stale" && view.stale !== "unreachable") return marked(kindOf(tag), tag.group === "waiting" ? "Catching up" : "Silent");
  const word = tag.state === "unknown" ? (REASONS[tag.reason] ?? "unknown") : tag.flat ? `${tag.state}, but flat` : tag.state;
  return badge(kindOf(tag), word, { stale: view.stale || tag.overdue_seconds });
}

/** A sentence that may no longer be true says when it was. */
export function why(tag, view) {
  const past = tag.why_time && (view.stale || tag.overdue_seconds || tag.on_change);
  return past ? `At ${moment(Date.parse(tag.why_time), view.stale ? Date.now() : view.now)}: ${tag.why}` : capital(tag.why);
}

const ROUND_SECONDS = [3600, 1800, 600, 300, 60, 10, 5, 1];

/** "Settling: about 40 min, to 851 °C", for a tag or a unit. It is no finer than such an estimate can be. */
export function outlook(subject, view) {
  const wait = subject.steady_in_seconds ?? subject.steady_in_least_seconds;
  if (!wait || view.stale) return null;
  const step = ROUND_SECONDS.find((size) => 4 * size <= wait) ?? 1;
  const level = subject.sample ? `, to ${amount(subject.sample.settles_at, subject)}` : "";
  return el("span", { class: "note outlook" }, `Settling: ${subject.steady_in_seconds ? "about" : "at least"} ${seconds(Math.max(1, Math.round(wait / step)) * step)}${level}`);
}

/** What an operator should know beside the state. */
export function remarks(tag) {
  return [
    tag.overdue_seconds && `Last reading ${seconds(tag.overdue_seconds)} ago`,
    tag.ahead_seconds && `Its clock is ${seconds(Math.round(tag.ahead_seconds / 60) * 60)} ahead of the plant's`,
  ].filter(Boolean).map((text) => el("span", { class: "note warning" }, text));
}

export const labelWord = (label, reason) => (label === "unknown" && REASONS[reason]) || label;

export const facts = (rows) =>
  el("dl", {}, rows.filter(Boolean).map(([term, ...text]) => el("div", {}, el("dt", {}, term), el("dd", {}, text))));
