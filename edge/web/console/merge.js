// Says what a merge will do, before it is made.

import { confirmed, h } from "./dom.js";
import { bold, count, dotted, mmsi, numbers, picture, title, when } from "./parts.js";

const age = (vessel) => `${vessel.enrolled_at} ${vessel.vessel_id}`;
const distinct = (vessels, field) => [...new Set(vessels.map((one) => one[field]).filter(Boolean))];
const listed = (items) => items.map((one, index) => [index > 0 && " and ", one]);
const typed = (text) => h("bdi", text);

// Sentences about merging these vessels. As in the daemon, the oldest id stays, and so does what was entered for the oldest.
function mergeOutcome(vessels) {
  const oldestFirst = vessels.toSorted((one, other) => (age(one) < age(other) ? -1 : 1));
  const each = vessels.map((one) => [bold(one), ` (${count(one.sightings, "passage")})`]);
  const mmsis = distinct(oldestFirst, "mmsi");
  return [
    [listed(each), " become one vessel. ", whichName(oldestFirst), whichRegistration(oldestFirst)],
    mmsis.length > 1 && [" They have ", listed(mmsis.map(mmsi)), ", and only one of those stays."],
  ];
}

function whichName(vessels) {
  const [name, ...lost] = distinct(vessels, "given_name");
  if (name) return ["The name ", bold({ name }), " stays.", lost.map((one) => [" The name ", bold({ name: one }), " moves to its notes."])];
  const isNamed = vessels.some((one) => one.name);
  return ["The id ", h("strong", vessels[0].vessel_id.slice(0, 8)), " stays.", isNamed && " Its name is worked out again from AIS and from what was read on the hulls."];
}

function whichRegistration(vessels) {
  const all = distinct(vessels, "registration");
  const [given] = distinct(vessels, "given_registration");
  if (all.length < 2) return null;
  return [" Their registrations differ: ", listed(all.map(typed)), ". ", given ? [typed(given), " stays."] : "Only one of those stays."];
}

export function confirmMerge(vessels) {
  const figure = (one) =>
    h(
      "figure.card.side",
      picture(one.pictured_by, { alt: title(one) }),
      h("figcaption", bold(one), h("small", dotted(...numbers(one), count(one.sightings, "passage"), one.last_seen_at && when(one.last_seen_at)))),
    );
  return confirmed("Merge these vessels?", [h("div.pair", vessels.map(figure)), h("p", mergeOutcome(vessels), " This can be undone.")], "Merge");
}
