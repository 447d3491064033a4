// The first view: units, then tags, problems first.

import { el } from "../shared/dom.js";
import { count, icon, note, plural, tagName } from "../shared/words.js";
import { answersView } from "./answers.js";
import { sparkline } from "./chart.js";
import { tagLink } from "./detail.js";
import { link, place } from "./place.js";
import { badge, kindOf, outlook, remarks, since, tagBadge, valueOf, why } from "./words.js";

export const TAGS_A_PAGE = 25;
export const UNITS_A_PAGE = 12;
const FEW_UNITS = 6;
const GROUPS = { fault: "Sensor fault", overdue: "Overdue", transient: "Transient", waiting: "Waiting", steady: "Steady" };

export const tally = (counts) => Object.entries(counts).filter(([, n]) => n).map(([state, n]) => `${count(n)} ${state}`).join(", ");

/** The page of a list that the address asks for, from 0. */
export const pageOf = (field) => Math.min(1e6, Math.max(0, parseInt(place()[field]) || 0));

function pager(field, size, total) {
  const page = pageOf(field);
  if (total <= size && !page) return null;
  const [first, lastPage] = [page * size, Math.max(0, Math.ceil(total / size) - 1)];
  const step = (text, to, possible) => el(possible ? "a" : "span", { class: "chip", href: possible && link({ [field]: to }) }, text);
  return el("nav", { class: "pager", "aria-label": "Pages" },
    step("Previous", Math.min(page - 1, lastPage), page > 0),
    first < total ? `${count(first + 1)}–${count(Math.min(total, first + size))} of ${count(total)}` : `${count(total)} in all`,
    step("Next", page + 1, page < lastPage));
}

function offBecause(conditions) {
  const words = ({ tag, above, below }, at) => [
    at > 0 && " and ",
    el("a", { href: link({ tag }) }, tagName(tag)),
    ` is ${[above != null && `above ${above}`, below != null && `below ${below}`].filter(Boolean).join(" and ")}`,
  ];
  return el("p", { class: "note" }, "It runs while ", [conditions].flat().map(words), ".");
}

function unitCard(unit, view) {
  const causes = unit.causes.slice(0, view.units.total > FEW_UNITS ? 1 : 4);
  const more = unit.blocking.length - causes.length;
  const members = link({ unit: unit.name, group: "", page: "", q: "" });
  const kind = unit.state === "unknown" && causes.some((tag) => tag.group === "fault") ? "fault" : unit.state;
  const late = view.stale ? [] : unit.overdue;
  const stale = view.stale || late.length > 0;
  return el("li", { class: `card unit ${stale ? "unknown" : kind}`, "data-key": unit.name },
    el("h3", {}, el("a", { href: members, title: "Show this unit's tags" }, el("bdi", {}, unit.name))),
    el("p", { class: "verdict" }, badge(kind, unit.planned ? `${unit.state}, planned` : unit.state, { stale }), note(since(unit, { ...view, stale }))),
    outlook(unit, view) ?? (unit.state === "transient" && !stale && el("span", { class: "note" }, "No settling time can be told yet")),
    late.length > 0 && el("p", { class: "note warning" }, "No recent reading of ", el("a", { href: link({ tag: late[0] }) }, tagName(late[0])),
      late.length > 1 && ` and ${plural(late.length - 1, "more tag")}`),
    unit.state === "steady" && !stale && el("p", { class: "note" }, "Every required tag is holding within its tolerance."),
    !unit.since && !causes.length && el("p", { class: "note" },
      view.stale === "starting" ? "Starting" : "None of its tags has reported. If this lasts, check their names in the settings."),
    unit.state === "off" && unit.running_when && offBecause(unit.running_when),
    causes.length > 0 && el("ul", { class: "causes", "aria-label": "Blocked by" }, causes.map((tag) =>
      el("li", { "data-key": tag.name }, icon(kindOf(tag)),
        el("span", {}, tag.absent ? tagName(tag.name) : el("a", { href: link({ tag: tag.name }) }, tagName(tag.name)), " ", note(why(tag, view)))))),
    more > 0 && el("a", { class: "more", href: members }, `and ${plural(more, "more tag")}`),
    answersView(unit, view));
}

export function unitsView(view) {
  const { units, total } = view.units;
  const summary = tally(view.status.units);
  if (!summary) return null;
  return [
    el("div", { class: "bar" }, el("h2", {}, "Units"), el("p", { class: "note" }, view.stale ? `Last seen: ${summary}` : summary)),
    el("ul", { class: "units" }, units.map((unit) => unitCard(unit, view))),
    !total && el("p", { class: "note" }, "No unit's name matches the search."),
    pager("units", UNITS_A_PAGE, total),
  ];
}

export function filtersView({ status }) {
  const { group = "", unit } = place();
  const chip = (name, text, total) =>
    el("a", { class: "chip", href: link({ group: name, page: "" }), "aria-current": name === group && "true", "data-key": name || "all" },
      name && icon(kindOf({ group: name })), text, !unit && el("b", {}, count(total)));
  return [
    unit && el("a", { class: "chip", href: link({ unit: "", page: "" }), "aria-current": "true", title: "Show all units' tags", "data-key": "unit" },
      el("bdi", {}, unit), "×"),
    chip("", "All", Object.values(status.tags).reduce((sum, n) => sum + n)),
    Object.entries(GROUPS).filter(([name]) => status.tags[name] || name === group).map(([name, text]) => chip(name, text, status.tags[name])),
  ];
}

function tagRow(tag, view) {
  return el("li", { "data-key": tag.name },
    el("a", { class: "row", href: tagLink(tag) },
      el("span", { class: "who" }, tagName(tag.name), el("span", { class: "note why" }, why(tag, view)), outlook(tag, view), remarks(tag)),
      el("span", { class: "how" }, tagBadge(tag, view), note(since(tag, view))),
      valueOf(tag, view),
      sparkline(tag, view)));
}

/** A search that finds nothing names the filters that are on, as they may be the cause. */
function nothingFound({ status }) {
  const { q, group, unit } = place();
  if (status.stale === "starting") return "Starting";
  if (!tally(status.tags)) return "Tags appear here with their first reading.";
  const filters = [group && `“${GROUPS[group]}”`, unit && `the unit ${unit}`].filter(Boolean).join(" and ");
  if (!filters) return "No tag matches.";
  return [`No tag ${q ? "matches " : ""}under ${filters}. `, el("a", { href: link({ group: "", unit: "", page: "" }) }, q ? "Search all tags" : "Show all tags")];
}

export function tagsView(view) {
  const { tags, total } = view.tags;
  return [
    el("ul", {}, tags.map((tag) => tagRow(tag, view))),
    !total && el("p", { class: "empty" }, nothingFound(view)),
    pager("page", TAGS_A_PAGE, total),
  ];
}
