// The overview, and each tag's trend.

import { el } from "../shared/dom.js";
import { axis, lastAt } from "../shared/frame.js";
import { LABELS, OFF, OUTLIER, STEADY, lane, strip } from "../shared/strip.js";
import { GAP_FOLLOWS, isInGap, isOutlier, trend } from "../shared/trend.js";
import { capital, count, lasting, note, number, periodWords, plural, share, tagName } from "../shared/words.js";
import { exactly, periodAt, report, zoned } from "./data.js";
import { drawing, following, isFound, isShown, isWhole, overlap, scope } from "./scope.js";

const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

export const foundTags = () => [...report.tags.values()].filter(({ name }) => isFound(name));
export const cardId = (name) => `tag-${[...report.tags.keys()].indexOf(name)}`;

/** For the time shown: readings by final label, and the steady share. A held value's share is one of time. */
export function tallyOf(tag) {
  const tally = (counts, steady, all) => (all ? { counts, part: steady / all, steady: share(steady, all) } : { counts });
  if (isWhole()) return tally(tag.counts, tag.shares[STEADY], sum(tag.shares));
  const [first, end] = [scope.range[0] - 1e-3, scope.range[1]].map((time) => lastAt(tag.times, time) + 1);
  const counts = LABELS.slice(0, OFF).map((label) => sum(tag[label].subarray(first, end)));
  const time = (rows) => sum(rows.map(([start, end]) => overlap(start, end)));
  if (!tag.finals) return tally(counts, counts[STEADY], sum(counts));
  return tally(counts, time(tag.finals.filter(([, , label]) => label === "steady")), time(tag.finals));
}

/** The reading that the pointer means: an outlier within `reach`, or else the nearest. */
function pointedAt(tag, time, reach) {
  const before = Math.max(0, lastAt(tag.times, time));
  const distance = (i) => Math.abs(tag.times[i] - time);
  let best = !tag.finals && distance(before + 1) < distance(before) ? before + 1 : before;
  for (let i = lastAt(tag.times, time - reach) + 1; tag.times[i] <= time + reach; i++) {
    if (isOutlier(tag, i) && (!isOutlier(tag, best) || distance(i) < distance(best))) best = i;
  }
  return best;
}

function readingWords(tag, i, period) {
  const value = (tag.counter ?? tag.values)[i];
  if (Number.isNaN(value)) return "Bad reading";
  const figures = tag.counter || (period && Math.abs(value) > 1e5 * period.tolerance) ? 13 : 7;
  const reading = `${+value.toPrecision(figures)} ${tag.unit}`.trim();
  if (tag.counter) return `${number(tag.values[i])} ${tag.judged_unit}, at a count of ${reading}`;
  return tag.judged ? `${reading}, in a cycle's mean of ${number(tag.judged[i])}` : reading;
}

const inPeriod = (period, tag) => period && `In a period of ${lasting(period.end - period.start)}: ${periodWords(period, tag)}`;

function explainHeld(tag, i, time) {
  const final = tag.finals[lastAt(tag.finals, time, ([start]) => start)];
  if (!final || time > final[1]) return ["No value", zoned(time)];
  const period = periodAt(tag.periods, time);
  const change = tag.changes[lastAt(tag.changes, time, ([since]) => since)];
  return [
    `${readingWords(tag, i, period)} · ${final[2]}`,
    zoned(time),
    `Held since ${exactly(tag.times[i])}`,
    inPeriod(period, tag) || (change?.[1] === final[2] && `At ${exactly(change[0])}: ${change[2]}`),
  ];
}

function explain(tag, time, reach) {
  const i = pointedAt(tag, time, reach);
  if (tag.finals && !isOutlier(tag, i)) return explainHeld(tag, i, time);
  if (isInGap(tag, time, reach)) return ["No reading", zoned(time)];
  const [at, label, sentence] = [tag.times[i], tag.flags[i] & ~GAP_FOLLOWS, tag.sentence(i)];
  const period = periodAt(tag.periods, at);
  return [
    `${readingWords(tag, i, period)} · ${LABELS[label]}`,
    zoned(at),
    inPeriod(period, tag),
    capital(sentence),
  ];
}

/** These look the tag up at every drawing, as `explore` replaces it. */
function tagDrawing(name, height, draw) {
  const node = drawing(height, (size) => draw(report.tags.get(name), size), (time, reach) => explain(report.tags.get(name), time, reach));
  node.dataset.tag = name;
  return node;
}

const stripOf = (name, at, height) => tagDrawing(name, height, (tag, size) => strip(tag.strips[at], scope.range, size, at ? [] : tag.periods));

export const axisLane = () => lane("", drawing(30, ({ width }) => axis(scope.range, width)), "", "axis");

export function overview() {
  const lanes = [...report.tags.keys()].map((name, at) => {
    const figure = following(el("span"), () => {
      row.hidden = !isFound(name);
      const { steady } = tallyOf(report.tags.get(name));
      return steady ? `${steady} steady` : "no readings";
    });
    const row = lane(el("a", { href: `#tag-${at}` }, tagName(name)), stripOf(name, 0, 16), figure);
    return row;
  });
  return [...lanes, following(el("div"), () => !foundTags().length && el("p", { class: "empty" }, "No tag's name matches the search.")), axisLane()];
}

export function trendCard(name, at) {
  const tag = () => report.tags.get(name);
  const facts = following(el("p", { class: "note" }), () => {
    card.hidden = !isFound(name);
    const { counts, steady } = tallyOf(tag());
    const periods = plural(tag().periods.filter(isShown).length, "period");
    return [tag().settings, steady && `${steady} steady`, periods, plural(counts[OUTLIER], "outlier")].filter(Boolean).join(" · ");
  });
  const thinned = following(el("p", { class: "note fine" }), () => tag().bucket > 1
    && `Drawn from the readings round each change of state, and the lowest and highest of every ${count(tag().bucket)} elsewhere.`);
  const card = el("article", { class: "card padded trend", id: `tag-${at}` },
    el("header", { class: "heading" }, el("h3", {}, tagName(name), " ", following(note(), () => tag().judged_unit)), facts),
    following(el("p", { class: "note warning" }), () => capital(tag().hint)),
    lane("", tagDrawing(name, 210, (series, size) => trend(series, scope.range, size)), "", "values"),
    axisLane(),
    tag().strips.map(({ title }, place) => lane(title, stripOf(name, place, place ? 11 : 16), "", place ? "thin" : "")),
    thinned);
  return card;
}
