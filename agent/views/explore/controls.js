// The panel of controls.

import { report } from "../report/data.js";
import { download } from "../report/table.js";
import { byId, el, show } from "../shared/dom.js";
import { capital, number, plural } from "../shared/words.js";
import { durations, nearest, sizeOf, sizes } from "./ladders.js";
import { sharesCard } from "./shares.js";

const FIGURES = [1, 1.5, 2, 3, 5, 7];
const HELP = { window: "how long it must hold", tolerance: "the ± that doesn't matter", cycle: "if it repeats by design" };

let ladders = {};
let typing = null; // the field that holds a text not yet sent, which no answer may replace

function fillField(id, value) {
  if (typing?.id !== id) byId(id).value = value;
}

/** What is in force for the first tag, given or learned. Several tags share a tolerance as a share of their readings. */
export function middleOf({ tags, settings }) {
  const { typical } = report.tags.get(tags[0]);
  const relative = settings.tolerance?.endsWith("%") ?? tags.length > 1;
  const tolerance = settings.tolerance ? sizeOf(settings.tolerance) : relative ? 0.5 : typical.tolerance || 1;
  return { window: settings.window ? sizeOf(settings.window) : typical.window || 1, tolerance, suffix: relative ? "%" : "" };
}

function control(key, change) {
  const slider = el("input", { type: "range", id: `${key}-slider`, "aria-label": `${capital(key)} slider` });
  const field = el("input", { type: "text", id: key, autocomplete: "off" });
  let held = false;
  slider.addEventListener("input", () => {
    change({ [key]: (field.value = ladders[key][slider.value][1]) || null }, held);
    held = true;
  });
  for (const event of ["change", "pointerdown"]) slider.addEventListener(event, () => (held = false));
  field.addEventListener("change", () => change({ [key]: field.value.trim() || null }));
  return el("div", { class: "control" }, el("label", { for: key }, capital(key)), el("span", { class: "note" }, HELP[key]), slider, field);
}

/** `onceShown` calls back with the choice in force, once the page shows all that was asked for. */
export function panel({ choose, change, undo, onceShown }) {
  const node = el("aside", { id: "controls", class: "card padded", "aria-label": "Controls" },
    el("p", { class: "heading" }, el("label", { for: "pattern" }, "Tag or glob"), el("button", { class: "chip", id: "undo" }, "Undo")),
    el("input", { type: "search", id: "pattern", list: "tag-names", autocomplete: "off", placeholder: "such as *flow*" }),
    el("datalist", { id: "tag-names" }, [...report.tags.keys()].map((name) => el("option", { value: name }))),
    Object.keys(HELP).map((key) => control(key, change)),
    el("label", { class: "switch" }, el("input", { type: "checkbox", id: "totaliser" }), "It counts up: judge its rate"),
    el("p", { id: "outcome", class: "note", role: "status" }),
    el("p", { id: "mistake", class: "problem", role: "alert" }),
    sharesCard,
    el("p", { class: "chips" },
      el("button", { class: "chip", id: "save" }, "Download settings"),
      el("button", { class: "chip", id: "save-periods" }, "Periods")),
    el("details", {}, el("summary", { class: "note" }, "The settings file"), el("pre", { id: "settings-text" })));
  const on = (id, event, act) => node.querySelector(`#${id}`).addEventListener(event, ({ target }) => act(target));
  for (const event of ["input", "change", "focusout"]) node.addEventListener(event, ({ target }) => (typing = event === "input" ? target : null));
  on("pattern", "change", ({ value }) => value && choose(value));
  on("totaliser", "change", ({ checked }) => change({ totaliser: checked }));
  on("undo", "click", undo);
  on("save", "click", () => onceShown(({ text }) => download("steadywatch.toml", text, "application/toml")));
  on("save-periods", "click", () => onceShown(() => document.querySelector("body:not(.tags-old) #periods [data-download]")?.click()));
  sharesCard.addEventListener("click", ({ target }) => target.dataset.window && change({ ...target.dataset }));
  return node;
}

/** A slider keeps its ladder while it is being moved. */
export function showChoice(choice) {
  const { pattern, tags, settings, differ } = choice;
  const [tag, middle] = [report.tags.get(tags[0]), middleOf(choice)];
  const fresh = { window: durations(tag), tolerance: sizes(middle.tolerance, FIGURES, middle.suffix), cycle: [[1e-9, ""], ...durations(tag)] };
  const learned = tags.length > 1 ? {} : { window: fresh.window[nearest(fresh.window, middle.window)][1], tolerance: number(middle.tolerance, middle.tolerance) };
  for (const key of Object.keys(HELP)) {
    const slider = byId(`${key}-slider`);
    if (document.activeElement !== slider) {
      ladders = { ...ladders, [key]: fresh[key] };
      slider.max = fresh[key].length - 1;
      slider.value = nearest(fresh[key], middle[key] ?? (settings[key] ? sizeOf(settings[key]) : 1e-9));
      fillField(key, differ.includes(key) ? "" : (settings[key] ?? ""));
    }
    byId(key).placeholder = differ.includes(key) ? "differs" : key === "cycle" ? "none" : learned[key] ? `auto ≈${learned[key]}` : "auto";
  }
  fillField("pattern", pattern);
  Object.assign(byId("totaliser"), { checked: Boolean(settings.totaliser), indeterminate: differ.includes("totaliser") });
  byId("undo").disabled = !choice.can_undo;
  const periods = tags.reduce((sum, name) => sum + report.tags.get(name).periods.length, 0);
  show(byId("outcome"), `${plural(tags.length, "tag")}, ${plural(periods, "period")}. Or drag over a stretch of a trend that you call steady.`);
  show(byId("settings-text"), choice.text);
}
