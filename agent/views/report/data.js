// The packed results. Times are milliseconds.

import { offsetName, setClock, written } from "../shared/clock.js";
import { byId } from "../shared/dom.js";
import { lastAt } from "../shared/frame.js";
import { unpackDocument, unpackTrend } from "../shared/packed.js";
import { stretches } from "../shared/strip.js";

/** `tags` are by name. A table has `columns`, and `rows` whose fields are named after them. */
export const report = { tags: new Map(), units: [], sections: [] };

export const exactly = (time) => written(time, report.fractional ? 23 : 19);
/** Where the clocks change, only the offset tells the two autumn hours apart. */
export const zoned = (time) => `${exactly(time)} ${report.offsets.length > 1 ? offsetName(time) : report.zone}`;

async function unpackTag(tag, packed) {
  const { times, strips } = await unpackTrend(tag, packed);
  const { ends } = strips[0];
  if (tag.finals) {
    // A held value's verdicts are those of single readings.
    for (const each of strips) each.ends = times;
    Object.assign(strips[0], stretches(tag.finals));
    Object.assign(strips[1], stretches(tag.changes.map(([since, state], at) => [since, tag.changes[at + 1]?.[0] ?? report.last, state])));
    tag.heldUntil = (i) => Math.min(ends[i], report.last);
  }
  // A counter says nothing to the eye, so its rate is drawn.
  if (tag.totaliser) Object.assign(tag, { counter: tag.values, values: tag.judged, judged: null });
  return tag;
}

export function withRows(table) {
  const rows = (table.columns[0]?.cells ?? []).map((_, at) => Object.fromEntries(table.columns.map(({ name, cells }) => [name, cells[at]])));
  return { ...table, rows };
}

/** Take in what Python's `pack` made. What it says of a tag replaces what was known of that tag. */
export async function takeIn({ document, trends }) {
  const { tags = [], periods, tag_settings: settings, ...rest } = await unpackDocument(document);
  Object.assign(report, rest);
  setClock(report.offsets);
  for (const tag of await Promise.all(tags.map((each, at) => unpackTag(each, trends[at])))) report.tags.set(tag.name, tag);
  const names = new Set(settings.columns[0].cells);
  const order = new Map([...report.tags.keys()].map((name, at) => [name, at]));
  const merged = (old, fresh) => {
    const rows = [...(old?.rows ?? []).filter((row) => !names.has(row.tag)), ...fresh.rows];
    return { ...(old ?? fresh), rows: rows.sort((a, b) => order.get(a.tag) - order.get(b.tag)) };
  };
  report.periods = merged(report.periods, withRows(periods));
  report.tagSettings = merged(report.tagSettings, withRows(settings));
  for (const name of names) report.tags.get(name).periods = [];
  for (const period of report.periods.rows) if (names.has(period.tag)) report.tags.get(period.tag).periods.push(period);
}

export const load = () => takeIn(JSON.parse(byId("packed").textContent));

export const periodAt = (periods, time) => [periods[lastAt(periods, time, ({ start }) => start)]].find((period) => period?.end >= time);
