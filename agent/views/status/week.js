// The last week: each unit's events and answers, and the sensors that lost most time.

import { moment } from "../shared/clock.js";
import { el, shape } from "../shared/dom.js";
import { HOUR, capital, count, note, share, span, tagName } from "../shared/words.js";
import { link, place } from "./place.js";
import { facts } from "./words.js";

const KINDS = { steady: "Steady", off: "Off", start_up: "Start-up", shutdown: "Shutdown", upset: "Upset", no_data: "No data" };
const LISTED = 5;

const hours = (length) => span(Math.round(length * HOUR));
const percent = (part) => (part == null ? "–" : share(part, 1));
const when = (time, view) => moment(Date.parse(time), view.now);
const title = (event) => `${KINDS[event.kind]}${event.planned ? ", planned" : ""}`;

function eventBar({ events }, week, view) {
  const [start, end] = [week.start, week.end].map(Date.parse);
  const at = (time) => (100 * (Math.max(Date.parse(time), start) - start)) / (end - start);
  const piece = (event) =>
    shape("rect", { class: event.trip ? "trip" : event.kind, x: `${at(event.start)}%`, width: `${Math.max(at(event.end) - at(event.start), event.trip ? 0.5 : 0)}%`, height: "100%" },
      shape("title", {}, `${title(event)}, ${when(event.start, view)}, ${hours(event.hours)}`));
  return shape("svg", { class: "events", role: "img", "aria-label": "Its events over the week" }, events.filter((it) => !it.trip).map(piece), events.filter((it) => it.trip).map(piece));
}

function eventLine(event, view) {
  const more = [hours(event.hours) + (event.open ? " so far" : ""), event.usual_hours && `usually ${hours(event.usual_hours)}`];
  return el("li", {}, `${when(event.start, view)} `, el(event.trip ? "strong" : "span", { class: event.trip && "warning" }, title(event)), " ",
    note(more.filter(Boolean).join(", "), event.trip && event.first_tag && ["; first ", tagName(event.first_tag)]));
}

/** Trips come before newer events, which would crowd them out. */
function listed({ events }) {
  const newest = events.filter((event) => event.kind !== "steady").reverse();
  const chosen = [...newest.filter((event) => event.trip), ...newest.filter((event) => !event.trip)].slice(0, LISTED);
  return newest.filter((event) => chosen.includes(event));
}

const unitWeek = (unit, week, view) =>
  el("div", { class: "card", "data-key": unit.name },
    el("h3", {}, el("bdi", {}, unit.name)),
    eventBar(unit, week, view),
    facts([
      ["Available", percent(unit.availability)],
      ["Steady while running", percent(unit.steady_share)],
      ["Ran", hours(unit.running_hours)],
      unit.no_data_hours > 0 && ["No data", hours(unit.no_data_hours)],
      ["Trips", count(unit.trips)],
    ]),
    el("ul", {}, listed(unit).map((event) => eventLine(event, view))));

function sensorLine({ tag, hours: lost, faults, advice }) {
  const named = Object.keys(faults).join(", ").replace("bad_value", "bad values");
  return el("li", {}, el("a", { href: link({ tag }) }, tagName(tag)), ` ${named}, ${hours(lost)}`, el("p", { class: "note" }, capital(advice)));
}

export function weekView(week, view) {
  if (!week?.units || place().q || !(week.units.length || week.sensors.length || week.problem)) return null;
  const rest = (total, shown, noun) => total > shown && el("p", { class: "note" }, `And ${count(total - shown)} more ${noun}.`);
  const sensors = week.sensors.slice(0, LISTED);
  return el("section", { id: "week", "aria-label": "The last 7 days" },
    el("div", { class: "bar" }, el("h2", {}, "The last 7 days"), note(week.problem ?? `Since ${when(week.start, view)}`)),
    el("div", { class: "panels" },
      week.units.map((unit) => unitWeek(unit, week, view)),
      sensors.length > 0 && el("div", { class: "card" }, el("h3", {}, "Sensors to look at"), el("ul", {}, sensors.map(sensorLine)), rest(week.total_sensors, sensors.length, "sensors"))),
    week.units.length > 0 && el("p", { class: "note key" }, Object.entries({ steady: "Steady", upset: "Start-up or planned", trip: "Trip", off: "Off", no_data: "No data, or not final" })
      .map(([kind, word]) => el("span", {}, shape("svg", { class: "events" }, shape("rect", { class: kind, width: "100%", height: "100%" })), word))),
    rest(week.total_units, week.units.length, "units, with no more trips than these"));
}
