// The report, with controls that change its settings.

import { report, takeIn } from "../report/data.js";
import { layOutUnits, openReport } from "../report/page.js";
import { refresh, scope, zoom } from "../report/scope.js";
import { cardId } from "../report/tags.js";
import { byId, el, show } from "../shared/dom.js";
import { capital } from "../shared/words.js";
import { ask } from "./ask.js";
import { middleOf, panel, showChoice } from "./controls.js";
import { showShares } from "./shares.js";

const REST_MS = 400; // after the last change, before the slower work begins

let [chosen, resting] = [];
let unsent = null; // the edits of the last request, while it waits
let [turn, unitsTurn] = [Promise.resolve(), Promise.resolve()];

async function renewUnits() {
  if (!document.body.matches(".units-old")) return;
  const answer = await ask("units").catch(() => ({}));
  if (answer.text !== chosen.text) return;
  await takeIn(JSON.parse(answer.packed));
  document.body.classList.remove("units-old");
  layOutUnits();
  refresh();
}

async function adopt(choice) {
  chosen = choice;
  if (choice.packed) {
    await takeIn(JSON.parse(choice.packed));
    document.body.classList.toggle("units-old", report.units.length > 0);
  }
  const names = new Set(choice.tags);
  for (const drawn of document.querySelectorAll(".trend .values [data-tag], #overview [data-tag]")) {
    (drawn.closest(".trend") ?? drawn.parentElement).classList.toggle("chosen", names.has(drawn.dataset.tag));
  }
  showChoice(choice);
  refresh();
  clearTimeout(resting);
  resting = setTimeout(() => {
    showShares(choice, middleOf(choice));
    unitsTurn = unitsTurn.then(renewUnits);
  }, REST_MS);
}

/** `fields` is a function, as they may depend on what is answered before their turn. */
function request(what, fields, then) {
  unsent = null;
  turn = turn.then(async () => {
    byId("controls").ariaBusy = "true";
    const mistake = await ask(what, fields()).then(adopt).then(then).then(() => "", (error) => `${capital(error.message)}.`);
    show(byId("mistake"), mistake);
    byId("controls").ariaBusy = "false";
  });
}

const actions = {
  choose: (pattern) => request("choose", () => ({ pattern }), () => byId(cardId(chosen.tags[0])).scrollIntoView({ block: "nearest" })),
  undo: () => request("undo", () => ({})),
  // A slider makes many changes, so those that wait go as one.
  change(edits) {
    if (unsent) return Object.assign(unsent, edits);
    request("change", () => {
      if (unsent === edits) unsent = null;
      return { pattern: chosen.pattern, edits };
    });
    unsent = edits;
  },
};

/** A stretch of a trend stays marked, and asks what is meant. */
function offer(start, end, node) {
  const values = node.closest(".trend")?.querySelector(".values");
  if (!values) return zoom(start, end);
  const button = (text, act) => Object.assign(el("button", { class: "chip" }, text), { onclick: () => [mark.remove(), act()] });
  const mark = el("div", { id: "marked" }, el("p", { class: "chips" },
    button("This is steady", () => request("make_steady", () => ({ tag: values.querySelector("[data-tag]").dataset.tag, start, end }))),
    button("Zoom", () => zoom(start, end))));
  const [from, to] = scope.range;
  Object.assign(mark.style, { marginLeft: `${100 * (start - from) / (to - from)}%`, marginRight: `${100 * (to - end) / (to - from)}%` });
  mark.classList.toggle("late", start - from > to - end);
  values.append(mark);
}

await openReport();
document.querySelector("main").before(panel(actions));
byId("overview").before(byId("trends"));
layOutUnits();
scope.onDrag = offer;
addEventListener("pointerdown", ({ target }) => target.closest("#marked") || byId("marked")?.remove());
byId("overview").addEventListener("click", (event) => {
  const name = event.target.closest("a")?.closest(".lane").querySelector("[data-tag]").dataset.tag;
  if (!name) return;
  event.preventDefault();
  actions.choose(name);
});
request("choose", () => ({ pattern: [...report.tags.keys()][0] }));
