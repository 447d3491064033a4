// Each unit's events, and the tags that kept it from being steady.

import { el } from "../shared/dom.js";
import { lastAt } from "../shared/frame.js";
import { lane, stretches, strip } from "../shared/strip.js";
import { count, lasting, plural, share, tagName } from "../shared/words.js";
import { report, zoned } from "./data.js";
import { drawing, following, isShown, overlap, scope } from "./scope.js";
import { axisLane } from "./tags.js";

const MOST_BLOCKERS = 8;
const BLOCKERS_NAMED = 6;
const MARKS_OF_KINDS = { steady: "steady", off: "off", no_data: "unknown" }; // the rest are moves

const timeShown = (rows) => rows.reduce((total, [start, end]) => total + overlap(start, end), 0);
const namesOf = (names) => names.slice(0, BLOCKERS_NAMED).join(", ") + (names.length > BLOCKERS_NAMED ? ` and ${names.length - BLOCKERS_NAMED} more` : "");

function explainEvent(unit, time) {
  const event = unit.events[lastAt(unit.events, time, ({ start }) => start)];
  if (!event || time > event.end) return [];
  const { kind, planned, start, end, first_tag: first, moving } = event;
  return [
    `${unit.name} · ${kind.replace("start_up", "start-up").replace("_", " ")}${planned ? ", planned" : ""}`,
    `For ${lasting(end - start)} from ${zoned(start)}`,
    first && `First to move: ${first}`,
    moving.length && `Blocked by ${namesOf(moving.map(([name]) => name))}`,
  ];
}

function explainLive(unit, time) {
  const [, state, names] = unit.changes[lastAt(unit.changes, time, ([since]) => since)] ?? [];
  return state ? [`${unit.name} · ${state} at the time`, zoned(time), names.length && `Waiting for ${namesOf(names)}`] : [];
}

/** The parts of a time that lie in none of the periods. */
function outside(periods, start, end) {
  const rows = [];
  let from = start;
  for (let i = Math.max(0, lastAt(periods, start, (period) => period.start)); periods[i]?.start < end; i++) {
    if (periods[i].start > from) rows.push([from, periods[i].start, "transient"]);
    from = Math.max(from, periods[i].end);
  }
  return from < end ? [...rows, [from, end, "transient"]] : rows;
}

/** For each tag that took part in a move: when it was in no period then, and its time within what is shown. */
function blockers({ events }) {
  const moves = new Map();
  for (const { start, end, moving } of events) {
    for (const [name, time] of moving) (moves.get(name) ?? moves.set(name, []).get(name)).push([outside(report.tags.get(name).periods, start, end), time]);
  }
  return [...moves].map(([name, own]) => ({
    name,
    labels: stretches(own.flatMap(([rows]) => rows)),
    shown: () => own.reduce((total, [rows, time]) => total + Math.min(time, timeShown(rows)), 0),
  }));
}

export function unitCard(unit) {
  const rowsOf = (keep) => unit.events.filter(keep).map(({ start, end, kind }) => [start, end, MARKS_OF_KINDS[kind] ?? "transient"]);
  const [steady, planned] = [rowsOf(({ kind }) => kind === "steady"), rowsOf((event) => event.planned)];
  const running = rowsOf(({ kind }) => kind !== "off" && kind !== "no_data");
  const live = unit.changes.map(([time, state], at) => [time, unit.changes[at + 1]?.[0] ?? unit.last, state]);
  const drawn = (labels, height, explain = explainEvent, caps = []) => drawing(height, (size) => strip(labels(), scope.range, size, caps), (time) => explain(unit, time));
  const fixed = (rows) => ((labels) => () => labels)(stretches(rows));

  const blocking = blockers(unit);
  let ranked = [];
  const heading = following(el("h4"), () => {
    ranked = blocking.map((each) => ({ ...each, time: each.shown() })).filter(({ time }) => time > 0).sort((a, b) => b.time - a.time);
    return ranked.length > 0 && ["Blocked by", ranked.length > MOST_BLOCKERS && ` (the ${MOST_BLOCKERS} longest of ${count(ranked.length)})`];
  });
  const blockerLane = (_, at) => {
    const name = following(el("span"), () => !(row.hidden = !ranked[at]) && tagName(ranked[at].name));
    const row = lane(name, drawn(() => ranked[at].labels, 11), following(el("span"), () => ranked[at] && lasting(ranked[at].time)), "thin blocker");
    return row;
  };
  return el("article", { class: "card padded unit" },
    el("header", { class: "heading" }, el("h3", {}, unit.name),
      following(el("p", { class: "note" }), () => `${plural(unit.tags.length, "tag")} · ${plural(unit.periods.filter(isShown).length, "unit period")}, for ${lasting(timeShown(steady))}`)),
    lane("Events", drawn(fixed(rowsOf(() => true)), 16, explainEvent, unit.periods),
      following(el("span"), () => (timeShown(running) ? `${share(timeShown(steady), timeShown(running))} steady` : "didn't run"))),
    planned.length > 0 && lane("Planned", drawn(fixed(planned), 11), following(el("span"), () => lasting(timeShown(planned))), "thin blocker"),
    lane("Live state", drawn(fixed(live), 11, explainLive), "", "thin"),
    heading,
    blocking.slice(0, MOST_BLOCKERS).map(blockerLane),
    axisLane());
}
