// Asks the agent for what is on screen, once a second, and draws it.

import { setClock } from "../shared/clock.js";
import { byId, el, show } from "../shared/dom.js";
import { detailView } from "./detail.js";
import { hazardView } from "./hazard.js";
import { alertsView } from "./alerts.js";
import { bannerView, healthView, pulseView, troubleView } from "./health.js";
import { encode, link, place } from "./place.js";
import { TAGS_A_PAGE, UNITS_A_PAGE, filtersView, pageOf, tagsView, tally, unitsView } from "./plant.js";
import { weekView } from "./week.js";

const POLL_MS = 1000;
const HIDDEN_POLL_MS = 5000;
const PATIENCE_MS = 6000;
const TYPING_MS = 150;
const SPARK_POINTS = 120;

// Further parts of the first view, below the units: `NAME: (answer, view) => nodes` for the route /api/NAME.
// One is asked for only if the agent has its route.
const PANELS = { hazard: hazardView };

let view = {};
let asking = null;
let timer = null;
let pointer = null;
let listScroll = 0;
let afterDraw = null;

async function ask(path, fields, signal) {
  const reply = await fetch(`api/${path}?${encode(fields)}`, { signal });
  // A mistake in the address gets an answer that names it.
  if (reply.status >= 500) throw new Error(`the agent answered ${reply.status}`);
  return reply.json();
}

/** What the address asks for, by route. */
function questions() {
  const { tag, group, unit, seconds } = place();
  const q = place().q?.slice(0, byId("search").maxLength);
  if (tag) return { tag: { name: tag, seconds } };
  return {
    events: {},
    units: { q, limit: UNITS_A_PAGE, offset: pageOf("units") * UNITS_A_PAGE },
    tags: { q, group, unit, limit: TAGS_A_PAGE, offset: pageOf("page") * TAGS_A_PAGE, points: SPARK_POINTS },
  };
}

async function gather(signal) {
  const asked = questions();
  const status = await ask("status", {}, signal);
  if (status.error) return { stale: "refused", error: status.error };
  // What a search finds must be in view, also on a phone.
  const panels = Object.keys(PANELS).filter((name) => !asked.tag && !asked.tags.q && status.routes.includes(`/api/${name}`)).map((name) => [name, {}]);
  const answers = await Promise.all([...Object.entries(asked), ...panels].map(async ([path, fields]) => [path, await ask(path, fields, signal)]));
  return { ...Object.fromEntries(answers), status, asked: JSON.stringify(asked), now: Date.parse(status.now), stale: status.stale, heard: Date.now() };
}

/** Why what the address asks for can't be shown, if so. */
function obstacle() {
  if (view.asked !== JSON.stringify(questions())) return view.stale === "unreachable" && "This can be shown once the agent answers again.";
  const error = (view.tag ?? view.tags).error;
  if (error && view.stale === "starting") return "Starting. This is shown once the agent has read its state.";
  return error && `The address can't be shown: ${error.replace(/; \/api.*/, "")}.`;
}

async function refresh() {
  clearTimeout(timer);
  asking?.abort();
  const mine = (asking = new AbortController());
  const deadline = setTimeout(() => mine.abort(), PATIENCE_MS);
  const fresh = await gather(mine.signal).catch(() => ({ ...view, stale: "unreachable" }));
  clearTimeout(deadline);
  if (asking !== mine) return;
  // A screen on the wall stays open across upgrades.
  if (view.status && fresh.status && view.status.version !== fresh.status.version) return location.reload();
  view = fresh;
  timer = setTimeout(refresh, document.hidden ? HIDDEN_POLL_MS : POLL_MS);
  draw();
  afterDraw?.();
  afterDraw = null;
}

/** A phone that wakes must not show an old "steady" while its first request is under way. */
function doubt() {
  if (view.stale !== "unreachable" && Date.now() - view.heard > PATIENCE_MS + POLL_MS && !document.hidden) {
    view = { ...view, stale: "unreachable" };
    draw();
  }
}

function draw() {
  const { status } = view;
  const summary = status && (tally(status.units) || tally(status.tags));
  setClock(status?.offsets ?? null);
  document.title = [view.stale ? "Not live" : summary, "Steadywatch"].filter(Boolean).join(" · ");
  document.body.classList.toggle("stale", Boolean(view.stale));
  show(byId("pulse"), pulseView(view));
  show(byId("banner"), bannerView(view));
  if (!status) return;
  show(byId("version"), status.version);
  show(byId("alerts"), alertsView(view));
  show(byId("trouble"), troubleView(view));
  const mistake = obstacle();
  byId("mistake").hidden = !mistake;
  byId("plant").hidden = Boolean(mistake || view.tag);
  byId("detail").hidden = Boolean(mistake || !view.tag);
  if (mistake) {
    show(byId("mistake"), mistake, " ", el("a", { href: "#" }, "Show the whole plant"));
  } else if (view.tag) {
    show(byId("detail"), detailView(view, byId("detail").querySelector(".drawing")?.clientWidth || innerWidth, pointer));
  } else {
    show(byId("panels"), Object.entries(PANELS).map(([name, panel]) => view[name] && panel(view[name], view)));
    show(byId("units"), unitsView(view));
    show(byId("filters"), filtersView(view));
    show(byId("tags"), tagsView(view));
    show(byId("past"), weekView(view.events, view));
    show(byId("health"), healthView(view));
  }
}

function followAddress({ oldURL }) {
  const before = Object.fromEntries(new URLSearchParams(new URL(oldURL).hash.slice(1)));
  const now = place();
  if (now.tag && !before.tag) listScroll = scrollY;
  if (now.tag && now.tag !== before.tag) {
    afterDraw = () => {
      scrollTo(0, 0);
      byId("detail").focus({ preventScroll: true });
    };
  } else if (before.tag && !now.tag) afterDraw = () => scrollTo(0, listScroll);
  else if (now.page !== before.page || (now.unit && now.unit !== before.unit)) afterDraw = () => byId("tags-title").scrollIntoView();
  pointer = null;
  byId("search").value = now.q ?? "";
  if (view.stale === "unreachable") draw();
  refresh();
}

function followTyping() {
  history.replaceState(null, "", link({ q: byId("search").value, page: "", units: "" }));
  clearTimeout(timer);
  asking?.abort();
  asking = null;
  timer = setTimeout(refresh, TYPING_MS);
}

function followPointer(event) {
  const chart = event.target.closest(".drawing");
  if (!chart && pointer == null) return;
  pointer = chart ? (event.clientX - chart.getBoundingClientRect().left) / chart.clientWidth : null;
  draw();
}

history.scrollRestoration = "manual";
addEventListener("hashchange", followAddress);
addEventListener("resize", () => view.tag && draw());
addEventListener("pointermove", followPointer);
addEventListener("pointerdown", followPointer);
document.addEventListener("visibilitychange", () => {
  doubt();
  refresh();
});
byId("search").addEventListener("input", followTyping);
byId("search").value = place().q ?? "";
setInterval(doubt, POLL_MS);
refresh();
