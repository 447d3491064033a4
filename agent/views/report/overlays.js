// Start-ups, and trips, laid over each other from their beginnings.

import { el } from "../shared/dom.js";
import { axis, box, diamond, frame, lastAt, pair, placer, valueAxis, valueTicks } from "../shared/frame.js";
import { lane } from "../shared/strip.js";
import { GAP_FOLLOWS, isOutlier, scaleFor } from "../shared/trend.js";
import { DAY, HOUR, MINUTE, SECOND, count, lasting, number } from "../shared/words.js";
import { exactly, report } from "./data.js";
import { HALF_A_SHEET, drawing, following, isShown, refresh } from "./scope.js";

const GROUPS = { start_up: "start-ups", shutdown: "trips to off", upset: "upsets" };
const STEPS = 240; // along the axis
const MOST_LINES = 40;
const FEWEST_FOR_A_BAND = 3;
const LONGEST_SHOWN = 6; // usual lengths

const lengthOfEvent = ({ start, end }) => end - start;

function quantile(sorted, part) {
  const place = part * (sorted.length - 1);
  return sorted[Math.floor(place)] + (place % 1) * (sorted[Math.ceil(place)] - sorted[Math.floor(place)]);
}

/** Between the readings on either side, outliers aside. There is none in a gap. */
function valueAt(tag, time) {
  const { times, flags } = tag;
  const values = tag.judged ?? tag.values;
  let before = lastAt(times, time);
  let after = before + 1;
  while (before > 0 && isOutlier(tag, before)) before--;
  while (after < times.length && isOutlier(tag, after)) after++;
  if (before < 0) return NaN;
  if (tag.heldUntil) return time <= tag.heldUntil(after - 1) ? values[before] : NaN;
  if (times[before] === time) return values[before];
  if (flags.subarray(before, after).some((flag) => flag & GAP_FOLLOWS)) return NaN;
  return values[before] + (values[after] - values[before]) * (time - times[before]) / (times[after] - times[before]);
}

/** Each event's course, which goes on while its outcome lasts; and the middle half of them all at each age. */
function courses(tag, events, relative) {
  const lengths = Float64Array.from(events, lengthOfEvent).sort();
  const reach = Math.max(Math.min(lengths.at(-1), LONGEST_SHOWN * quantile(lengths, 0.5)), 10 * tag.step);
  const ages = Array.from({ length: STEPS + 1 }, (_, at) => reach * (1.3 * at / STEPS - 0.1));
  const lines = events.map((event) => {
    const base = relative ? valueAt(tag, event.start) : 0;
    const at = (age) => (event.start + age > (event.after ?? event).end || event.start + age < event.before.start ? NaN : valueAt(tag, event.start + age) - base);
    return { event, values: ages.map(at), last: at(lengthOfEvent(event)) };
  });
  const usual = ages.map((_, at) => Float64Array.from(lines, ({ values }) => values[at]).filter(Number.isFinite).sort())
    .map((known) => [0.25, 0.5, 0.75].map((part) => (known.length >= Math.max(FEWEST_FOR_A_BAND, events.length / 2) ? quantile(known, part) : NaN)));
  return { ages, lines, usual };
}

function ageTicks([from, to], width) {
  const [size, name] = [[DAY, "d"], [HOUR, "h"], [MINUTE, "min"]].find(([each]) => to >= 3 * each) ?? [SECOND, "s"];
  return valueTicks([from / size, to / size], Math.max(3, Math.floor(width / 60))).map(([value, text]) => [value * size, `${text} ${name}`]);
}

/** The tag that most often moved first, or for start-ups the one that was longest on the move. */
function tellingTag(events, names) {
  const votes = new Map(names.map((name) => [name, 0]));
  for (const { first_tag: first, moving } of events) {
    const name = first || moving[0]?.[0];
    if (votes.has(name)) votes.set(name, votes.get(name) + 1);
  }
  return names.reduce((best, name) => (votes.get(name) > votes.get(best) ? name : best));
}

function overlayCard(unit, kind, events) {
  const relative = kind === "upset"; // as they begin at different loads
  const choice = el("select", { "aria-label": "Tag" }, unit.tags.map((name) => el("option", { value: name }, name)));
  choice.value = tellingTag(events, unit.tags);
  choice.onchange = refresh;
  const isFailed = (event) => kind === "start_up" && event.after?.kind !== "steady";
  const rank = (event) => (isFailed(event) ? 0 : lengthOfEvent(event));
  let [tag, found, scale] = [];
  function laidOver() {
    if (tag !== report.tags.get(choice.value)) found = courses((tag = report.tags.get(choice.value)), events, relative);
    const shown = found.lines.filter(({ event }) => isShown(event)).sort((a, b) => rank(b.event) - rank(a.event));
    const thinned = shown.filter((_, at) => at % Math.ceil(shown.length / MOST_LINES) === 0);
    return { ...found, lines: thinned, shown: shown.length, range: [found.ages[0], found.ages.at(-1)] };
  }

  function draw(size) {
    const { ages, lines, usual, range } = laidOver();
    const known = [...lines.flatMap(({ values }) => values), ...usual.flat()].filter(Number.isFinite);
    if (!known.length) return el("p", { class: "empty" }, "Nothing to show here");
    scale = scaleFor(known);
    const [x, y] = [placer(range, size.width), placer(scale.toReversed(), size.height)];
    const path = (values) => values.map((value, at) => (Number.isFinite(value) ? `${Number.isFinite(values[at - 1]) ? "L" : "M"}${pair(x(ages[at]), y(value))}` : "")).join("");
    const slice = ([low, , high], at) => {
      const [nextLow, , nextHigh] = usual[at + 1] ?? [];
      const corners = [[at, low], [at + 1, nextLow], [at + 1, nextHigh], [at, high]];
      return Number.isFinite(low + nextLow) ? `M${corners.map(([step, value]) => pair(x(ages[step]), y(value))).join("L")}z` : "";
    };
    const ends = lines.filter(({ event, last }) => !event.open && Number.isFinite(last) && lengthOfEvent(event) <= range[1]);
    const { captions, ...grid } = valueAxis(scale, range, ageTicks(range, size.width), size);
    return frame(size, {
      ...grid,
      usual: usual.map(slice).join(""),
      course: lines.slice(1).map(({ values }) => path(values)).join(""),
      median: path(usual.map(([, middle]) => middle)),
      longest: path(lines[0]?.values ?? []),
      ends: ends.map(({ event, last }) => diamond(x(lengthOfEvent(event)), y(last), 3)).join(""),
    }, captions);
  }

  function explain(across, down) {
    const [{ ages, lines, usual }, at] = [laidOver(), Math.round(across * STEPS)];
    const off = ({ values }) => Math.abs(values[at] - (scale[1] - down * (scale[1] - scale[0])));
    const [nearest] = lines.filter(({ values }) => Number.isFinite(values[at])).sort((a, b) => off(a) - off(b));
    if (!nearest) return [];
    const amount = (value) => `${number(value, tag.typical.tolerance)} ${tag.judged_unit}`.trim();
    return [
      `${exactly(nearest.event.start)}, for ${lasting(lengthOfEvent(nearest.event))}`,
      `${amount(nearest.values[at])}, ${lasting(Math.abs(ages[at]))} ${ages[at] < 0 ? "before" : "after"} it began`,
      Number.isFinite(usual[at][1]) && `Usually ${amount(usual[at][1])}`,
    ];
  }

  const key = (paths, text) => el("span", {}, frame({ width: 26, height: 14 }, paths), text);
  const keys = following(el("p", { class: "legend" }), () => {
    const { lines, shown } = laidOver();
    return [
      lines.length > 0 && key({ longest: "M0 7H26" }, `${shown > 1 && !isFailed(lines[0].event) ? `${kind === "start_up" ? "slowest" : "longest"}: ` : ""}${exactly(lines[0].event.start).slice(0, 16)}`),
      shown > 1 && key({ course: "M0 7H26" }, `${lines.length < shown ? `${lines.length - 1} of ` : ""}${count(shown - 1)} more`),
      events.length >= FEWEST_FOR_A_BAND && key({ usual: box(0, 2, 26, 10), median: "M0 7H26" }, "usual"),
      key({ ends: diamond(13, 7, 3) }, "its end"),
    ];
  });
  const measure = following(el("span", { class: "note" }), () => [relative && "change", report.tags.get(choice.value).judged_unit].filter(Boolean).join(" in "));
  const options = { overTime: false, onPaper: HALF_A_SHEET };
  return el("figure", { class: "card padded plot overlay" },
    el("header", { class: "heading" }, el("h3", {}, `${unit.name}: ${GROUPS[kind]}`), el("p", {}, choice, " ", measure)),
    lane("", drawing(200, draw, explain, options), "", "values"),
    lane("", drawing(20, ({ width }) => axis(laidOver().range, width, ageTicks(laidOver().range, width)), null, options), "", "axis"),
    keys);
}

/** An event counts where its beginning was seen. */
export function overlayCards(unit) {
  const placed = unit.events.map((event, at) => ({ ...event, before: unit.events[at - 1], after: unit.events[at + 1] }));
  return Object.keys(GROUPS).flatMap((kind) => {
    const events = placed.filter((event) => event.kind === kind && (kind === "start_up" || !event.planned) && event.before && event.before.kind !== "no_data");
    return events.length ? [overlayCard(unit, kind, events)] : [];
  });
}
