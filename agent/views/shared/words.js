// States, lengths and numbers as people read them. Times and lengths are milliseconds.

import { el, shape } from "./dom.js";

export const [SECOND, MINUTE, HOUR, DAY] = [1e3, 6e4, 36e5, 864e5];

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const count = (whole) => whole.toLocaleString("en");
export const plural = (whole, noun) => `${count(whole)} ${noun}${whole === 1 ? "" : "s"}`;

/** Text as a search compares it: without case or accents. */
export const folded = (text) => text.normalize("NFKD").toUpperCase().replace(/\p{Mn}/gu, "");

/** The two largest units, as `replay` prints them. */
export function lasting(length) {
  const units = [[DAY, "d"], [HOUR, "h"], [MINUTE, "min"], [SECOND, "s"]];
  const at = units.findIndex(([size]) => length >= size);
  if (at < 0 || at === 3) return at < 0 && length > 0 ? `${+length.toPrecision(4)}ms` : `${+(length / SECOND).toPrecision(4)}s`;
  const [[big, bigName], [small, smallName]] = units.slice(at);
  const smalls = Math.round(length / small);
  return `${Math.floor(smalls * small / big)}${bigName}${smalls % (big / small) ? ` ${smalls % (big / small)}${smallName}` : ""}`;
}

/** Of a state that goes on: rounded down, and too coarse to tick. */
export function span(length) {
  if (length > 0 && length < SECOND) return `${Math.ceil(length)} ms`;
  const whole = (unit) => Math.floor(Math.max(0, length) / unit);
  const two = (big, bigName, small, smallName) => `${big} ${bigName}${small ? ` ${small} ${smallName}` : ""}`;
  if (length < 2 * MINUTE) return `${whole(SECOND)} s`;
  if (length < 2 * HOUR) return `${whole(MINUTE)} min`;
  if (length < 2 * DAY) return two(whole(HOUR), "h", whole(MINUTE) % 60, "min");
  return two(whole(DAY), "d", whole(HOUR) % 24, "h");
}

/** A percentage that says 0 or 100 only where that is exact. */
export function share(part, whole) {
  if (!part || part >= whole) return part ? "100%" : "0%";
  return part < whole / 1000 ? "<0.1%" : part > whole * 0.999 ? ">99.9%" : `${(100 * part / whole).toFixed(1)}%`;
}

/** As many decimals as show a tenth of `step`, which is the least that matters; else four figures. */
export function number(value, step) {
  if (!Number.isFinite(value)) return "–";
  const size = Math.abs(value);
  const decimals = step > 0 ? Math.max(0, 1 - Math.floor(Math.log10(step))) : NaN;
  if (size < 1e12 && decimals <= 8) return value.toFixed(decimals).replace(/^-(?=[0.]+$)/, "");
  if (size >= 1e3 && size < 1e12) return value.toFixed(0);
  const rounded = Number(value.toPrecision(4));
  return size >= 1e12 ? rounded.toExponential() : String(rounded);
}

export const icon = (kind) => shape("svg", { class: `icon ${kind}`, "aria-hidden": "true" }, shape("use", { href: `#is-${kind}` }));

export const marked = (kind, text = capital(kind)) => el("span", { class: `state ${kind}` }, icon(kind), text);

export const note = (...text) => el("span", { class: "note" }, text);

/** It may wrap after each separator. */
export const breakable = (text) => text.split(/([/.])/).map((part) => (part === "/" || part === "." ? [part, el("wbr")] : part));

/** A name with its path dimmed. */
export function tagName(name) {
  const cut = name.slice(0, -1).lastIndexOf("/") + 1;
  return el("bdi", { class: "name" }, el("span", { class: "path" }, breakable(name.slice(0, cut))), breakable(name.slice(cut)));
}

/** A steady period, with the fields of `--periods`. */
export function periodWords({ mean, tolerance, flat, amount }, tag) {
  const total = amount != null && `${number(amount)} ${tag.unit} in all`;
  return [`mean ${number(mean, tolerance)} ${tag.judged_unit}`.trim(), total, flat && "flat: off or dead"].filter(Boolean).join(", ");
}
