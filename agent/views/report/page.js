// The report's page, put together.

import { skipsOf } from "../shared/clock.js";
import { byId, el, show } from "../shared/dom.js";
import { OUTLIER, STEADY, legend } from "../shared/strip.js";
import { count, lasting, plural, share } from "../shared/words.js";
import { exactly, load, report, withRows } from "./data.js";
import { overlayCards } from "./overlays.js";
import { furtherSection } from "./parts.js";
import { totalOf } from "./runs.js";
import { begin, following, isShown, isWhole, ofUnit, overlap, refresh, scope, timeAlong, zoom } from "./scope.js";
import { tableCard } from "./table.js";
import { foundTags, overview, tallyOf, trendCard } from "./tags.js";
import { unitCard } from "./units.js";

const MOVES = { earlier: [-0.5, 0.5], later: [0.5, 1.5], closer: [0.25, 0.75], wider: [-0.5, 1.5], reset: [-1e15, 1e15] }; // on the axis shown

const fillSection = (id, ...content) => byId(id).querySelector(".content").replaceChildren(...content.flat());
const rangeWords = () => scope.range.map(exactly).join(" to ");

/** Says what the figures are of, which matters most on paper. */
function scopeWords() {
  const time = `${`${rangeWords()} ${report.zone}`.trim()} (${lasting(scope.range[1] - scope.range[0])}${isWhole() ? "" : ", a part of the record"})`;
  const skips = skipsOf(scope.range);
  const skipped = skips.length && `the axes skip ${plural(skips.length, "pause")} with no readings, ${lasting(totalOf(skips))} in all, at //`;
  return [time, scope.search && `only tags that match “${scope.search}”`, skipped].filter(Boolean).join(" · ");
}

function figures() {
  const tags = foundTags();
  const tallies = tags.map(tallyOf);
  const total = (label) => tallies.reduce((sum, { counts }) => sum + counts[label], 0);
  const readings = [0, 1, 2, 3].reduce((sum, label) => sum + total(label), 0);
  const periodsOf = (owners) => owners.flatMap(({ periods }) => periods.filter(isShown));
  const [periods, unitPeriods] = [periodsOf(tags), periodsOf(report.units)];
  const withUnits = report.units.length > 0 && !scope.search;
  const longest = (withUnits ? unitPeriods : periods).reduce((most, { start, end }) => Math.max(most, overlap(start, end)), 0);
  const counted = (n, noun) => [count(n), n === 1 ? noun : `${noun}s`];
  const held = tags.some((tag) => tag.finals);
  const meanShare = () => share(tallies.reduce((sum, { part }) => sum + (part ?? 0), 0), tallies.filter(({ part }) => part != null).length);
  return [
    [count(readings), `readings of ${plural(tags.length, "tag")}`],
    held ? [meanShare(), "steady, on average over the tags"] : [share(total(STEADY), readings), "of readings steady"],
    counted(periods.length, "steady period"),
    withUnits && counted(unitPeriods.length, "unit period"),
    [longest ? lasting(longest) : "none", `longest ${withUnits ? "unit" : "steady"} period`],
    counted(total(OUTLIER), "outlier"),
  ].filter(Boolean).map(([figure, caption]) => el("li", {}, el("b", {}, figure), ` ${caption}`));
}

function followRange() {
  byId("reset").disabled = byId("wider").disabled = isWhole();
  byId("earlier").disabled = scope.range[0] <= scope.whole[0];
  byId("later").disabled = scope.range[1] >= scope.whole[1];
  return !isWhole() && rangeWords();
}

export function search(text) {
  scope.search = text.trim();
  refresh();
}

/** The units and the further sections, which `explore` renews as a whole. */
export function layOutUnits() {
  byId("units").hidden = !report.units.length;
  fillSection("units", report.units.map((unit) => ofUnit(unit.name, unitCard(unit))));
  byId("opening").replaceChildren(...(report.opening.parts.length ? [furtherSection(report.opening)] : []));
  const overlays = report.units.flatMap((unit) => overlayCards(unit).map((card) => ofUnit(unit.name, card)));
  byId("overlays").hidden = !overlays.length;
  fillSection("overlays", overlays);
  byId("further").replaceChildren(...report.sections.map(furtherSection));
  const sections = [...document.querySelectorAll("section:not([hidden])")];
  show(byId("links"), sections.map((section) => el("a", { href: `#${section.id}` }, section.querySelector("h2").textContent)));
}

export async function openReport() {
  await load();
  begin(report.first, report.last, [...report.tags.values()]);
  byId("notice").remove();
  const keys = { overview: ["outlier"], units: ["off"], trends: ["outlier", "period"] };
  for (const [id, more] of Object.entries(keys)) byId(id).querySelector("header").append(legend("steady", "transient", "unknown", ...more));
  following(byId("scope"), scopeWords);
  following(byId("figures"), figures);
  following(byId("range"), followRange);
  fillSection("overview", overview());
  fillSection("trends", [...report.tags.keys()].map(trendCard));
  fillSection("periods", tableCard(() => report.periods));
  const units = withRows(report.unit_settings);
  fillSection("settings", tableCard(() => report.tagSettings), units.rows.length ? tableCard(() => units) : []);
  layOutUnits();
  for (const [id, shares] of Object.entries(MOVES)) {
    byId(id).onclick = () => zoom(...shares.map(timeAlong));
  }
  byId("search").oninput = ({ target }) => search(target.value);
  refresh();
}
