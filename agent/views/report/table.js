// Tables: sorted, shown a page at a time, and downloaded whole.

import { offsetAt, offsetName } from "../shared/clock.js";
import { byId, el, show } from "../shared/dom.js";
import { breakable, count, lasting, number, tagName } from "../shared/words.js";
import { exactly, report } from "./data.js";
import { following, isFound, isShown, isUnitFound, scope, zoom } from "./scope.js";
import { cardId } from "./tags.js";

const ROWS_A_PAGE = 25;
const PRINTED_ROWS = 1000;
const PAPER = { width: 835, font: 13.5, padding: 11, longTitle: 68 }; // pixels, on A4 as report.css prints it
const LONG_TEXT = 24; // letters, past which a cell may wrap
const LONG_TITLE = 15;
const FORMULA = /^(\s*[=+\-@].|[\t\r])/s; // what a spreadsheet would run
const LENGTH = { name: "", title: "Length", kind: "length" };

const isTimed = (table) => ["start", "end"].every((name) => table.columns.some((column) => column.name === name && column.kind === "time"));
const { compare: compareWords } = new Intl.Collator("en", { numeric: true });
const bare = (text) => text.replace(/^[<>]/, ""); // so that 9.5% comes before >99.9%
const compare = (a, b) => (typeof a === "string" ? compareWords(bare(a), bare(b)) : (a > b) - (a < b));
const isLong = ({ title }) => title.length > LONG_TITLE;
const cellOf = (row, column) => (column === LENGTH ? row.end && row.end - row.start : row[column.name]);
const ended = (row) => (row.end == null ? { ...row, end: report.last } : row); // an alert may still stand
const isSought = ({ tag, unit_name: unit }) => (tag == null ? unit == null || isUnitFound(unit) : isFound(tag) || isFound(unit ?? ""));

function cellWords(row, column) {
  const cell = cellOf(row, column);
  if (cell == null || (column.rare && !cell)) return "";
  const scale = Math.min(...(column.scale ?? []).map((name) => Math.abs(row[name]) || Infinity));
  const words = { time: exactly, length: lasting, count, number: () => number(cell, scale < Infinity ? scale : column.step), flag: () => (cell ? "yes" : "no") };
  return words[column.kind]?.(cell) ?? cell;
}

/** Those with a title and something in them; and the length, after the end. */
function shownColumns(table) {
  const isFilled = (column) => !table.rows.length || table.rows.some((row) => cellWords(row, column));
  return table.columns.filter((column) => column.title && isFilled(column))
    .flatMap((column) => (column.name === "end" && isTimed(table) ? [column, LENGTH] : [column]));
}

/** Paper doesn't scroll, so it gets the first columns that fit. A heading may wrap. */
function onPaper(columns, rows) {
  const pen = el("canvas").getContext("2d");
  const widest = (texts, weight) => {
    pen.font = `${weight} ${PAPER.font}px ${getComputedStyle(document.body).fontFamily}`;
    return Math.max(...texts.map((text) => pen.measureText(text).width));
  };
  const width = (column) => PAPER.padding + Math.max(
    isLong(column) ? PAPER.longTitle : widest(`${column.title} ${column.unit ?? ""}`.split(" "), "bold"),
    widest(rows.map((row) => cellWords(row, column).slice(0, LONG_TEXT).replace(/\d/g, "0")), "normal"));
  let used = 0;
  return columns.filter((column) => (used += width(column)) <= PAPER.width);
}

/** As `replay` writes it, with the plant's own clock in further columns. The mark at the start tells Excel that it is UTF-8. */
function csv({ columns }, rows) {
  const text = (cell) => `"${(FORMULA.test(cell) ? `'${cell}` : cell).replaceAll('"', '""')}"`;
  const iso = (time) => new Date(time).toISOString().slice(0, report.fractional ? 23 : 19) + (report.zone ? "Z" : "");
  const writers = columns.map(({ name, kind }) => [name, (row) => (row[name] == null ? "" : ({ text, time: iso }[kind] ?? String)(row[name]))]);
  const times = columns.filter(({ kind }) => kind === "time").map(({ name }) => name);
  if (times.length && (offsetAt(report.first) || report.offsets.length > 1)) {
    writers.push(...times.map((name) => [`${name}_local`, (row) => (row[name] == null ? "" : exactly(row[name]))]), ["local_zone", (row) => offsetName(row[times[0]])]);
  }
  const lines = [writers.map(([name]) => text(name)), ...rows.map((row) => writers.map(([, write]) => write(row)))];
  return `\ufeff${lines.map((cells) => `${cells.join(",")}\r\n`).join("")}`;
}

export function download(name, text, type) {
  const link = el("a", { download: name, href: URL.createObjectURL(new Blob([text], { type })) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** What is brief is shown among some readings. */
export function showPeriod({ tag, start, end }) {
  const margin = Math.max((end - start) / 4, 15 * (report.tags.get(tag) ?? report.tags.values().next().value).step - (end - start) / 2);
  zoom(start - margin, end + margin);
  byId(tag ? cardId(tag) : "overview").scrollIntoView();
}

/** `source` gives the table, which `explore` may replace. */
export function tableCard(source) {
  let [sorted, direction, page, listed] = [null, 1, 0, []];
  const key = (column) => column.name || column.title;

  function list() {
    const table = source();
    const timed = isTimed(table);
    const rows = table.rows.filter((row) => (!timed || isShown(ended(row))) && (!scope.search || isSought(row)));
    const rank = (row) => cellOf(row, sorted) ?? (sorted.kind === "text" ? "" : -Infinity);
    if (sorted) rows.sort((a, b) => direction * compare(rank(a), rank(b)));
    if (rows.length !== listed.length) page = 0;
    listed = rows;
  }

  function content() {
    list();
    const [first, size] = scope.printing ? [0, PRINTED_ROWS] : [page * ROWS_A_PAGE, ROWS_A_PAGE];
    const rows = listed.slice(first, first + size);
    const [filled, timed] = [shownColumns(scope.printing ? { ...source(), rows } : source()), isTimed(source())];
    // On paper, the length stands for the end.
    const wanted = filled.filter(({ name }) => !(scope.printing && timed && name === "end"));
    const shown = scope.printing ? onPaper(wanted, rows) : wanted;
    const leftOut = wanted.slice(shown.length).map(({ title }) => title);
    const order = (column) => sorted && key(sorted) === key(column) && (direction > 0 ? "ascending" : "descending");
    const heading = (column) => el("th", { class: isLong(column) ? `${column.kind} long` : column.kind, "aria-sort": order(column) },
      el(scope.printing ? "span" : "button", { "data-sort": key(column) }, isLong(column) ? tagName(column.title) : column.title),
      column.unit && el("span", { class: "note" }, column.unit));
    const cell = (text, { kind }) => el("td", { class: text.length > LONG_TEXT ? "long" : kind }, text.length > LONG_TEXT ? breakable(text) : text);
    const grid = (columns) => el("table", {},
      el("thead", {}, el("tr", {}, columns.map(heading))),
      el("tbody", {}, rows.map((row, at) => el("tr", timed ? { tabindex: 0, "data-row": first + at } : {}, columns.map((column) => cell(cellWords(row, column), column))))));
    const turner = (text, to) => el("button", { class: "chip", "data-page": to, disabled: (to < 0 || to * size >= listed.length) && "" }, text);
    requestAnimationFrame(() => card.classList.toggle("wide", card.querySelector("table").offsetWidth > card.clientWidth));
    return [
      el("p", { class: "note fine sideways" }, "More columns: scroll sideways →"),
      el("div", { class: "scroll" }, grid(shown)),
      leftOut.length > 0 && el("p", { class: "note" }, `No room on paper for ${leftOut.join(", ")}.`),
      el("div", { class: "pager" },
        el("span", { class: "note" }, rows.length ? `Rows ${count(first + 1)} to ${count(first + rows.length)} of ${count(listed.length)}` : "None here"),
        listed.length > size && [turner("Previous", page - 1), turner("Next", page + 1)],
        el("button", { class: "chip", "data-download": "" }, "Download CSV")),
    ];
  }

  function act({ target }) {
    const { sort, page: to, row, download: wanted } = target.closest("button, [data-row]")?.dataset ?? {};
    if (row && getSelection().isCollapsed) return showPeriod(ended(listed[row]));
    if (wanted != null) return download(`${source().name}.csv`, csv(source(), listed), "text/csv");
    if (sort) {
      const column = shownColumns(source()).find((each) => key(each) === sort);
      direction = sorted && key(sorted) === sort ? -direction : ["text", "time"].includes(column.kind) ? 1 : -1;
      sorted = column;
    }
    page = sort ? 0 : Number(to ?? page);
    show(card, content());
  }

  const card = following(el("div", { class: "card padded table" }), content);
  card.addEventListener("click", act);
  card.addEventListener("keydown", (event) => event.key === "Enter" && event.target.matches("tr") && act(event));
  return card;
}
