// What the whole page shows: one time range, and one search. What is on the screen is drawn first.

import { byId, el, show } from "../shared/dom.js";
import { lengthOf } from "../shared/frame.js";
import { folded } from "../shared/words.js";
import { report } from "./data.js";
import { skipping } from "./runs.js";

const NARROWEST = 10; // milliseconds
const PAPER_PIXELS = 640;
export const HALF_A_SHEET = 330;

/** `onDrag`, if set, gets a stretch that was dragged over, in place of the zoom. */
export const scope = { whole: [0, 1], range: [0, 1], search: "", printing: false, onDrag: null };

const followers = new Map(); // element: what fills it
const drawings = new Map();
const inSight = new Set();
let undrawn = new Set();

export const isWhole = () => scope.range === scope.whole;
export const isFound = (name) => folded(scope.search).split(/\s+/).every((word) => folded(name).includes(word));
export const isUnitFound = (name) => isFound(name) || report.units.some((unit) => unit.name === name && unit.tags.some(isFound));
export const isShown = ({ start, end }) => end >= scope.range[0] && start <= scope.range[1];
export const overlap = (start, end) => Math.max(0, Math.min(end, scope.range[1]) - Math.max(start, scope.range[0]));

/** An element whose content `fill` gives anew at every change of the scope. */
export function following(node, fill) {
  followers.set(node, fill);
  return node;
}

/** The search hides this element, unless it finds the unit or one of its tags. */
export function ofUnit(name, node) {
  node.dataset.unit = name;
  return node;
}

const observer = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) inSight[isIntersecting ? "add" : "delete"](target);
  drawEach(inSight);
}, { rootMargin: "200px" });

/** `draw` gets the size. `explain` gets a time and how far a few pixels reach, and gives the lines of a tip.
 *  Where the axis is not `overTime`, it gets the shares of the width and the height. */
export function drawing(height, draw, explain, { overTime = true, onPaper = PAPER_PIXELS } = {}) {
  const node = el("div", { class: "drawing" });
  node.style.height = `${height}px`;
  drawings.set(node, (width) => show(node, draw({ width: scope.printing ? onPaper : width, height })));
  observer.observe(node);
  if (overTime) listen(node, explain);
  else if (explain) listenAside(node, explain);
  return node;
}

function drawEach(nodes) {
  // All are measured before any is drawn, so that the page is laid out once.
  const widths = [...nodes].filter((node) => undrawn.delete(node)).map((node) => [node, node.clientWidth]);
  for (const [node, width] of widths) if (width) drawings.get(node)(width);
  document.body.dataset.drawn = "all";
}

export function refresh() {
  for (const node of document.querySelectorAll("[data-unit]")) node.hidden = !isUnitFound(node.dataset.unit);
  for (const [node, fill] of followers) {
    if (node.isConnected) show(node, fill());
    else followers.delete(node);
  }
  for (const node of drawings.keys()) {
    if (!node.isConnected) [drawings.delete(node), inSight.delete(node), observer.unobserve(node)];
  }
  undrawn = new Set(drawings.keys());
  const isOnScreen = (node) => inSight.has(node) || (drawings.size < 500 && Math.abs(node.getBoundingClientRect().top) < innerHeight);
  drawEach([...undrawn].filter((node) => scope.printing || isOnScreen(node)));
}

export function zoom(from, to) {
  const { whole } = scope;
  const { skips, along, back } = whole;
  const length = Math.max(NARROWEST, Math.round(along(to) - along(from)));
  const start = Math.max(whole[0], Math.min(along(from), along(whole[1]) - length));
  scope.range = length >= lengthOf(whole) ? whole : Object.assign([start, start + length].map(back).map(Math.round), { skips, along, back });
  refresh();
}

/** The time at a share of the axis shown. */
export function timeAlong(part) {
  const { range } = scope;
  return range.back(range.along(range[0]) + part * lengthOf(range));
}

let dragged;

function timeAt(node, x) {
  const { left, width } = node.getBoundingClientRect();
  return timeAlong(Math.max(0, Math.min(1, (x - left) / width)));
}

function showTip(said, { clientX: x, clientY: y, pointerType }) {
  const lines = said.filter(Boolean);
  const tip = byId("tip");
  show(tip, lines.map((line) => el("p", {}, line)));
  tip.hidden = !lines.length;
  tip.style.left = "0";
  const [wide, high] = [tip.offsetWidth, tip.offsetHeight];
  tip.style.left = `${Math.max(4, x + wide + 40 < innerWidth ? x + 14 : x - wide - 14)}px`;
  // A finger covers what is below it.
  tip.style.top = `${(pointerType === "touch" ? y < high + 30 : y + high + 30 < innerHeight) ? y + 16 : y - high - 24}px`;
}

function point(node, explain, event) {
  const x = event.clientX;
  showTip(explain?.(timeAt(node, x), 4 * lengthOf(scope.range) / node.clientWidth) ?? [], event);
  const { top, height } = node.closest(".card").getBoundingClientRect();
  const edges = { left: Math.min(dragged ?? x, x), width: Math.abs(x - (dragged ?? x)), top, height };
  for (const [side, pixels] of Object.entries(edges)) byId("brush").style[side] = `${pixels}px`;
  byId("brush").hidden = false;
}

function letGo() {
  dragged = undefined;
  byId("tip").hidden = byId("brush").hidden = true;
}

// A finger that is lifted has left, but what it tapped stays explained.
const leave = ({ pointerType }) => pointerType === "touch" || letGo();

function listenAside(node, explain) {
  node.onpointerdown = node.onpointermove = (event) => {
    const { left, top, width, height } = node.getBoundingClientRect();
    showTip(explain(Math.max(0, Math.min(1, (event.clientX - left) / width)), (event.clientY - top) / height), event);
  };
  node.onpointerleave = leave;
}

function listen(node, explain) {
  node.onpointerdown = (event) => {
    if (event.button) return;
    event.preventDefault();
    node.setPointerCapture(event.pointerId);
    dragged = event.clientX;
    point(node, explain, event);
  };
  node.onpointermove = (event) => point(node, explain, event);
  node.onpointerup = ({ clientX: x }) => {
    const ends = Math.abs(x - dragged) > 5 && [Math.min(dragged, x), Math.max(dragged, x)].map((place) => timeAt(node, place));
    dragged = undefined;
    if (!ends) return;
    letGo();
    (scope.onDrag ?? zoom)(...ends, node);
  };
  node.onpointerleave = leave;
  node.onpointercancel = letGo;
  node.ondblclick = () => zoom(...scope.whole);
}

export function begin(first, last, tags) {
  scope.range = scope.whole = [Math.floor(first), Math.ceil(Math.max(last, first + NARROWEST))];
  Object.assign(scope.whole, skipping(tags, scope.whole));
  let width = innerWidth;
  addEventListener("resize", () => width === (width = innerWidth) || refresh());
  addEventListener("scroll", () => dragged ?? letGo());
  addEventListener("pointerdown", letGo, { capture: true });
  for (const moment of ["beforeprint", "afterprint"]) {
    addEventListener(moment, () => {
      scope.printing = moment === "beforeprint";
      refresh();
    });
  }
}
