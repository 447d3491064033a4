// The alerts that stand, above all else.

import { stamp } from "../shared/clock.js";
import { el } from "../shared/dom.js";
import { capital, marked, note, plural } from "../shared/words.js";

const MOST_SHOWN = 5;

export function alertsView({ status: { alerts, alerts_total: total } }) {
  if (!total) return null;
  const line = (alert) => el("p", {},
    marked(alert.severity === "critical" ? "fault" : "transient", capital(alert.severity)), " ", alert.text,
    note(`Rang ${stamp(Date.parse(alert.start))}. ${alert.advice.replaceAll("`", "")}`));
  return el("section", { class: "card", "aria-label": "Alerts" }, alerts.slice(0, MOST_SHOWN).map(line),
    total > MOST_SHOWN && el("p", {}, `And ${plural(total - MOST_SHOWN, "more alert")}.`));
}
