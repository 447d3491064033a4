// How far each gas holder's gas would reach if it tore now, on a plan that the agent draws.

import { el, shape } from "../shared/dom.js";
import { count, note } from "../shared/words.js";
import { facts } from "./words.js";

const TITLE = "If a gas holder tore now";
const INPUTS = { h2s: ["H2S", " ppm"], methane: ["Methane", " %"], level: ["Level", " %"], wind_speed: ["Wind", " m/s"], wind_direction: ["Wind from", "°"] };

const metres = (reach) => (reach ? `${count(reach)} m` : "not reached");

function holderCard(holder, { size, steps }, view) {
  const lost = holder.worst_case.replaceAll("_", " ").replace("h2s", "H2S");
  const rows = [
    ["Toxic", metres(holder.toxic_m)],
    ["Flammable", metres(holder.flammable_m)],
    ["Neighbours downwind", holder.neighbours ? el("span", { class: "warning" }, holder.neighbours) : "none within reach"],
    ...Object.entries(INPUTS).map(([key, [name, unit]]) => [name, key in holder ? holder[key] + unit : "worst case"]),
  ];
  const drawn = holder.plan.map(([tag, attributes, text]) => shape(tag, attributes, text));
  return el(
    "div",
    { class: "card padded reach", "data-key": holder.name },
    el(
      "div",
      {},
      el("h3", {}, view.stale && "Last seen: ", `${holder.name}, ${metres(holder.reach_m)}`),
      lost && el("p", { class: "warning" }, `Taken at its worst: ${lost}`),
      facts(rows),
      el("p", {}, note(`These readings are rounded up, in steps of ${Object.entries(INPUTS).map(([key, [, unit]]) => steps[key] + unit).join(", ")}.`)),
      el("p", {}, note(holder.notice)),
    ),
    shape("svg", { viewBox: `0 0 ${size.join(" ")}`, role: "img", "aria-label": `The reach of ${holder.name} on the site plan` }, drawn),
  );
}

export const hazardView = (panel, view) =>
  el("section", { "aria-label": TITLE }, el("div", { class: "bar" }, el("h2", {}, TITLE)), panel.holders.map((holder) => holderCard(holder, panel, view)));
