// The report, with controls that change its settings.

import { report, takeIn } from "../report/data.js";
import { layOutUnits, openReport, search } from "../report/page.js";
import { isFound, refresh, scope, zoom } from "../report/scope.js";
import { cardId, foundTags } from "../report/tags.js";
import { byId, el, show } from "../shared/dom.js";
import { placer } from "../shared/frame.js";
import { capital } from "../shared/words.js";
import { ask } from "./ask.js";
import { middleOf, panel, showChoice } from "./controls.js";
import { showShares } from "./shares.js";

const REST_MS = 400; // after the last change, before the slower work begins

let [chosen, resting] = [];
let mistakes = 0;
let unsent = null; // the edits of the last request, while it waits
let [turn, slowTurn] = [Promise.resolve(), Promise.resolve()];

const old = new Set(); // tags that still show earlier settings

function mark(kind, names) {
  for (const drawn of document.querySelectorAll(".trend .values [data-tag], #overview [data-tag]")) {
    (drawn.closest(".trend") ?? drawn.parentElement).classList.toggle(kind, names.has(drawn.dataset.tag));
  }
}

function markOld(renewed, later = []) {
  for (const name of renewed) old.delete(name);
  for (const name of later) old.add(name);
  mark("old", old);
  document.body.classList.toggle("tags-old", old.size > 0);
}

function tagsInSight() {
  const isSeen = ({ top, bottom }) => bottom > 0 && top < innerHeight;
  const seen = [...document.querySelectorAll(".trend .values [data-tag]")].filter((node) => isSeen(node.closest(".trend").getBoundingClientRect()));
  return seen.map((node) => node.dataset.tag);
}

async function renewTags() {
  if (!old.size) return;
  const tags = [...old];
  const answer = await ask("trends", { tags }).catch(() => ({}));
  // In its turn, so that it can't overwrite a later change.
  await (turn = turn.then(async () => {
    if (answer.revision !== chosen.revision) return;
    await takeIn(JSON.parse(answer.packed));
    markOld(tags);
    showChoice(chosen);
    refresh();
  }));
}

async function renewUnits() {
  if (!document.body.matches(".units-old")) return;
  const answer = await ask("units").catch(() => ({}));
  if (answer.revision !== chosen.revision) return;
  await takeIn(JSON.parse(answer.packed));
  document.body.classList.remove("units-old");
  layOutUnits();
  refresh();
}

async function adopt(answer) {
  // Another tab may have changed any tag.
  const missed = chosen && answer.revision !== chosen.revision + (answer.packed ? 1 : 0);
  const choice = (chosen = missed ? await ask("catch_up", { pattern: answer.pattern }) : answer);
  if (choice.packed) {
    await takeIn(JSON.parse(choice.packed));
    markOld(missed ? report.tags.keys() : choice.tags, choice.later);
    document.body.classList.toggle("units-old", report.units.length > 0);
  }
  mark("chosen", new Set(choice.tags));
  showChoice(choice);
  refresh();
  if (document.activeElement?.type !== "range") slowTurn = slowTurn.then(renewTags); // a slider has more to come
  clearTimeout(resting);
  resting = setTimeout(() => {
    showShares(choice, middleOf(choice), () => turn.then(() => slowTurn));
    slowTurn = slowTurn.then(renewTags).then(renewUnits);
  }, REST_MS);
}

/** `fields` is a function, as they may depend on what is answered before their turn. */
function request(what, fields, then) {
  unsent = null;
  turn = turn.then(async () => {
    byId("controls").ariaBusy = "true";
    const mistake = await ask(what, fields()).then(adopt).then(then).then(() => "", (error) => `${capital(error.message)}.`);
    show(byId("mistake"), mistake);
    // No field may go on showing what isn't in force.
    if (mistake && chosen) showChoice(chosen);
    mistakes += Boolean(mistake);
    byId("controls").ariaBusy = "false";
  });
}

const actions = {
  choose: (pattern) => request("choose", () => ({ pattern }), () => {
    if (!chosen.tags.some(isFound)) search((byId("search").value = ""));
    byId(cardId(chosen.tags[0])).scrollIntoView({ block: "nearest" });
  }),
  undo: () => request("undo", () => ({})),
  // A slider that is held makes many changes, so those that wait go as one.
  change(edits, continued = false) {
    if (unsent && continued) return Object.assign(unsent, edits);
    request("change", () => {
      if (unsent === edits) unsent = null;
      return { pattern: chosen.pattern, edits, continued, in_sight: tagsInSight() };
    });
    unsent = edits;
  },
  async onceShown(act) {
    const before = mistakes;
    await turn;
    if (old.size) await (slowTurn = slowTurn.then(renewTags));
    if (mistakes === before) act(chosen);
  },
};

/** Only chosen tags have a trend. */
function followSearch() {
  const [first] = foundTags();
  if (first && !chosen.tags.some(isFound)) request("choose", () => ({ pattern: foundTags()[0]?.name ?? chosen.pattern }));
}

function callSteady(tag, start, end) {
  request("make_steady", () => ({ tag, start, end }), () => {
    const periods = report.tags.get(tag).periods.filter((period) => period.end >= start && period.start <= end);
    if (periods.length > 1) byId("outcome").prepend(`The stretch is ${periods.length} periods, as none may span a gap in the readings. `);
  });
}

/** A stretch of a trend stays marked, and asks what is meant. */
function offer(start, end, node) {
  const values = node.closest(".trend")?.querySelector(".values");
  if (!values) return zoom(start, end);
  const button = (text, act) => Object.assign(el("button", { class: "chip" }, text), { onclick: () => [marked.remove(), act()] });
  const marked = el("div", { id: "marked" }, el("p", { class: "chips" },
    button("This is steady", () => callSteady(values.querySelector("[data-tag]").dataset.tag, start, end)),
    button("Zoom", () => zoom(start, end))));
  const [left, right] = [start, end].map(placer(scope.range, 100));
  Object.assign(marked.style, { marginLeft: `${left}%`, marginRight: `${100 - right}%` });
  marked.classList.toggle("late", left > 100 - right);
  values.append(marked);
}

await openReport();
document.querySelector("main").before(panel(actions));
byId("opening").before(byId("trends"), byId("overview"));
layOutUnits();
scope.onDrag = offer;
byId("search").addEventListener("input", followSearch);
addEventListener("focus", () => turn = turn.then(async () => {
  const now = await ask("choose", { pattern: chosen.pattern }).catch(() => chosen);
  if (now.revision !== chosen.revision) await adopt(now);
}).catch(() => {}));
addEventListener("pointerdown", ({ target }) => target.closest("#marked") || byId("marked")?.remove());
byId("overview").addEventListener("click", (event) => {
  const name = event.target.closest("a")?.closest(".lane").querySelector("[data-tag]").dataset.tag;
  if (!name) return;
  event.preventDefault();
  actions.choose(name);
});
request("choose", () => ({ pattern: [...report.tags.keys()][0] }));
