// A unit's latest KPIs and balances, in its card.

import { between } from "../shared/clock.js";
import { el } from "../shared/dom.js";
import { note, number } from "../shared/words.js";
import { facts } from "./words.js";

const kpiRow = ({ name, value, std_error: error, reason }) =>
  [el("bdi", {}, name), value == null ? note(reason) : [number(value, error), note(` ± ${number(error, error)}`)]];

function balanceRow({ closes, why }) {
  const word = closes == null ? "Not tested" : closes ? "Closed" : el("strong", { class: "warning" }, "Open");
  return ["Balances", word, why && note(`: ${why}`)];
}

export function answersView({ answers }, view) {
  if (!answers) return null;
  const when = between(Date.parse(answers.start), Date.parse(answers.end), view.stale ? Date.now() : view.now);
  return el("div", { class: "answers" },
    facts([...answers.kpis.map(kpiRow), answers.balance && balanceRow(answers.balance)]),
    el("p", { class: "note" }, `From the steady period of ${when}${answers.current && !view.stale ? ", so far" : ""}.`));
}
