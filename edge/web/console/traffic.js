// How many different vessels came in a period, how often, and of what types.

import { get } from "./api.js";
import { h } from "./dom.js";
import { count, empty, HEADINGS, typeOf } from "./parts.js";
import { addDays, filterForm, heading, passageChoices, query, readFilters } from "./register-filters.js";
import { figures, number, table, vesselName } from "./report.js";

const ANSWER_WITHIN_MS = 120000;

export async function traffic(argument) {
  const site = await get("register");
  const day = site.latest_day ?? site.today;
  const filters = readFilters(argument, { since: addDays(day, -6), until: day }, ["camera", "line", "direction", "zone"]);
  const [form, counted] = await Promise.all([filterForm("traffic", filters, passageChoices(site, filters), false), get(`traffic?${query(filters)}`, ANSWER_WITHIN_MS)]);
  return [heading("Traffic"), form, counted.passages ? report(counted) : empty("No passages", "None fits these dates and filters.")];
}

function report({ passages, unidentified, vessels, fewest_vessels: fewest, most_vessels: most, ...counted }) {
  const different = fewest === most ? [number(vessels), "different vessels"] : [`${number(fewest)}–${number(most)}`, "different vessels", `They have ${count(vessels, "id")}. Answering the review narrows this.`];
  const types = counted.types.map((one) => [h("bdi", one.type ?? "Not known"), ...[one.vessels, one.guessed, one.passages].map((value) => number(value))]);
  return [
    figures([number(passages), "passages", unidentified > 0 && `${number(unidentified)} without an id`], different, [number(counted.new), "new"], [number(counted.returning), "returning"]),
    h(
      "div.charts",
      table("Most frequent", ["Vessel", "Type", "#Passages"], counted.most_frequent.map((one) => [vesselName(one), typeOf(one), number(one.passages)])),
      h(
        "div",
        table("By type", ["Type", "#Vessels", "#Of those guessed", "#Passages"], types, "Enter the type of a few vessels of each kind, and that of the others is guessed."),
        table("By heading", ["In the picture", "#Passages"], counted.headings.map((one) => [HEADINGS[one.heading] ?? "not known", number(one.passages)])),
      ),
    ),
  ];
}
