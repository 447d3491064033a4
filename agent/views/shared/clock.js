// The plant's own clock. Times are milliseconds since 1970, UTC.

import { DAY, HOUR, MINUTE, SECOND } from "./words.js";

const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const TICK_STEPS = [
  ...[1, 5, 20, 100, 500], ...[1, 5, 15, 30].map((n) => n * SECOND), ...[1, 5, 15, 30].map((n) => n * MINUTE),
  ...[1, 2, 3, 6, 12].map((n) => n * HOUR), ...[1, 2, 4, 7, 14].map((n) => n * DAY),
];
const PIXELS_A_TICK = 80;

let plantOffsets = null;

/** `offsets` are [since, offset from UTC], in time order. With none, the clock is that of this device. */
export function setClock(offsets) {
  plantOffsets = offsets;
}

export function offsetAt(time) {
  if (!plantOffsets) return -new Date(time).getTimezoneOffset() * MINUTE;
  return (plantOffsets.findLast(([since]) => since <= time) ?? plantOffsets[0])?.[1] ?? 0;
}

export function offsetName(time) {
  const offset = offsetAt(time);
  return offset ? `UTC${offset < 0 ? "-" : "+"}${new Date(Math.abs(offset)).toISOString().slice(11, 16)}` : "UTC";
}

const onTheWall = (time) => new Date(time + offsetAt(time));
const fromTheWall = (shown) => shown - offsetAt(shown - offsetAt(shown));

/** "2025-03-01 06:00:00.000", cut to `length` characters. */
export const written = (time, length = 19) => onTheWall(time).toISOString().slice(0, length).replace("T", " ");
export const timeOfDay = (time, length = 5) => written(time, 11 + length).slice(11);
const year = (time) => written(time, 4);
const month = (time) => MONTHS[onTheWall(time).getUTCMonth()];
const day = (time) => `${onTheWall(time).getUTCDate()} ${month(time)}`;
const date = (time) => `${day(time)} ${year(time)}`;
export const stamp = (time) => `${date(time)}, ${timeOfDay(time, 8)} ${offsetName(time)}`;

/** With the year unless it is that of `now`. */
export const dated = (time, now) => `${year(time) === year(now) ? day(time) : date(time)}, ${timeOfDay(time)}`;

/** The time of day, with the date unless it is that of `now`. */
export const moment = (time, now) => (date(time) === date(now) ? timeOfDay(time) : dated(time, now));

/** An end with no date would be read as on the day of its start. */
export const between = (start, end, now) => `${moment(start, now)} to ${date(start) === date(end) ? timeOfDay(end) : dated(end, now)}`;

function roundTimes([from, to], least) {
  const step = TICK_STEPS.find((size) => size >= least);
  const shown = [];
  if (step) {
    for (let time = Math.floor(onTheWall(from) / step) * step; time <= +onTheWall(to) + step; time += step) shown.push(time);
  } else {
    const months = [1, 2, 3, 6].find((size) => size * 30 * DAY >= least) ?? 12 * Math.ceil(least / (365 * DAY));
    for (const at = new Date(year(from)); at <= onTheWall(to); at.setUTCMonth(at.getUTCMonth() + months)) shown.push(+at);
  }
  // In the hour that comes twice, one time on the wall is two moments.
  const moments = shown.flatMap((time) => [fromTheWall(time), time - offsetAt(from), time - offsetAt(to)].filter((at) => +onTheWall(at) === time));
  return [[...new Set(moments)].filter((time) => time >= from && time <= to).sort((a, b) => a - b), step];
}

export const skipsOf = (range) => (range.skips ?? []).filter(([start, end]) => end > range[0] && start < range[1]);

/** Each run's start, and then the round times that have room. */
function timesOfRuns(range, least) {
  const edges = [range[0], ...skipsOf(range).flat(), range[1]];
  const runs = edges.flatMap((start, at) => (at % 2 || start > edges[at + 1] ? [] : [[start, edges[at + 1]]]));
  const times = [];
  const rounds = runs.map((run) => roundTimes(run, least));
  for (const time of [...runs.map(([start]) => start), ...rounds.flatMap(([round]) => round)]) {
    if (times.every((other) => Math.abs(range.along(other) - range.along(time)) >= least * (other === range[0] ? 1.6 : 0.95))) times.push(time);
  }
  return [times.sort((a, b) => a - b), rounds[0]?.[1] ?? DAY];
}

/** [time, text, the date or year below it] for round times. The first always has its date, so a print-out does too. */
export function timeTicks(range, width) {
  const [from, to] = range.map(range.along ?? Number);
  const [times, step] = (skipsOf(range).length ? timesOfRuns : roundTimes)(range, (to - from) / Math.max(2, width / PIXELS_A_TICK));
  const clock = (time) => timeOfDay(time, step < SECOND ? 12 : step < MINUTE ? 8 : 5);
  const [upper, lower] = !step ? [month, year] : step >= DAY ? [day, year] : [clock, date];
  return times.map((time, at) => [time, upper(time), at && lower(time) === lower(times[at - 1]) ? "" : lower(time)]);
}
