// Each unit's state, its periods, and the tags that blocked it.

import { el } from "../shared/dom.js";
import { lastAt } from "../shared/frame.js";
import { lane, stretches, strip } from "../shared/strip.js";
import { count, lasting, plural, share, tagName } from "../shared/words.js";
import { zoned } from "./data.js";
import { drawing, following, isShown, overlap, scope } from "./scope.js";
import { axisLane } from "./tags.js";

const MOST_BLOCKERS = 8;
const BLOCKERS_NAMED = 6;

const timeShown = (rows) => rows.reduce((total, [start, end]) => total + overlap(start, end), 0);

function explainUnit(unit, time) {
  const change = unit.changes[lastAt(unit.changes, time, ([since]) => since)];
  if (!change) return [];
  const [, state, names, planned] = change;
  const more = names.length > BLOCKERS_NAMED ? ` and ${names.length - BLOCKERS_NAMED} more` : "";
  return [`${unit.name} · ${state}${planned ? ", planned" : ""}`, zoned(time), names.length && `Blocked by ${names.slice(0, BLOCKERS_NAMED).join(", ")}${more}`];
}

/** [name, rows] for each tag that ever blocked the unit, longest first. */
function blockers(states) {
  const found = new Map();
  for (const row of states) for (const name of row[3]) (found.get(name) ?? found.set(name, []).get(name)).push(row);
  const total = (rows) => rows.reduce((time, [start, end]) => time + end - start, 0);
  return [...found].map(([name, rows]) => [name, rows, total(rows)]).filter(([, , time]) => time > 0).sort((a, b) => b[2] - a[2]);
}

export function unitCard(unit) {
  const states = unit.changes.map(([time, state, blocking], at) => [time, unit.changes[at + 1]?.[0] ?? unit.last, state, blocking]);
  const periods = unit.periods.map(({ start, end }) => [start, end, "steady"]);
  const planned = states.filter((_, at) => unit.changes[at][3]);
  const row = (name, rows, figure, { style = "", caps = [] } = {}) => {
    const labels = stretches(rows);
    const drawn = drawing(style ? 11 : 16, (size) => strip(labels, scope.range, size, caps), (time) => explainUnit(unit, time));
    return lane(name, drawn, following(el("span"), figure), style);
  };
  const blocking = blockers(states);
  const which = blocking.length > MOST_BLOCKERS && ` (the ${MOST_BLOCKERS} longest of ${count(blocking.length)} in the whole record)`;
  return el("article", { class: "card padded unit" },
    el("header", { class: "heading" }, el("h3", {}, unit.name),
      following(el("p", { class: "note" }), () => `${plural(unit.tags, "tag")} · ${plural(unit.periods.filter(isShown).length, "unit period")}`)),
    row("Live state", states, () => `${share(timeShown(states.filter(([, , state]) => state === "steady")), timeShown(states))} steady`),
    planned.length > 0 && row("Planned", planned, () => lasting(timeShown(planned)), { style: "thin blocker" }),
    row("Unit periods", periods, () => lasting(timeShown(periods)), { caps: unit.periods }),
    blocking.length > 0 && el("h4", {}, "Blocked by", which),
    blocking.slice(0, MOST_BLOCKERS).map(([name, rows]) => row(tagName(name), rows, () => lasting(timeShown(rows)), { style: "thin blocker" })),
    axisLane());
}
