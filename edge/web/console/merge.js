// Says what a merge will do, before it is made.

import { confirmed, h } from "./dom.js";
import { count, dotted, mmsi, picture, title, when } from "./parts.js";

// The same rule as the daemon's: the older id stays, and each detail comes from the older vessel that has it.
function mergeTwo(one, other) {
  const isOlder = `${one.enrolled_at} ${one.vessel_id}` < `${other.enrolled_at} ${other.vessel_id}`;
  const [kept, gone] = isOlder ? [one, other] : [other, one];
  const givenName = kept.given_name ?? gone.given_name;
  const withAis = kept.mmsi ? kept : gone;
  const details = { given_name: givenName, mmsi: withAis.mmsi, ais_name: withAis.ais_name, name: givenName ?? withAis.ais_name };
  return { ...kept, ...details, given_registration: kept.given_registration ?? gone.given_registration, sightings: one.sightings + other.sightings };
}

const bold = (vessel) => h("strong", h("bdi", title(vessel)));

function whatStays(merged, vessels) {
  if (merged.name) return ["The name ", bold(merged), " stays."];
  const isNamedOtherwise = vessels.some((one) => one.name && one.name !== one.ais_name);
  return ["The id ", h("strong", merged.vessel_id.slice(0, 8)), " stays.", isNamedOtherwise && " Its name is worked out again from what was read on the hulls."];
}

// Sentences about merging these vessels, in this order.
export function mergeOutcome(vessels) {
  const merged = vessels.reduce(mergeTwo);
  const each = vessels.map((one, index) => [index > 0 && " and ", bold(one), ` (${count(one.sightings, "passage")})`]);
  const lostNames = vessels.filter((one) => one.given_name && one.given_name !== merged.given_name);
  const lostRegistrations = vessels.map((one) => one.given_registration).filter((one) => one && one !== merged.given_registration);
  const lostMmsis = vessels.filter((one) => one.mmsi && one.mmsi !== merged.mmsi);
  return [
    [each, " become one vessel. ", whatStays(merged, vessels)],
    lostNames.map((one) => [" The name ", bold(one), " moves to its notes."]),
    lostRegistrations.map((one) => [" It keeps the registration ", h("bdi", merged.given_registration), ", and loses ", h("bdi", one), "."]),
    lostMmsis.map((one) => ` It keeps ${mmsi(merged.mmsi)}, and loses ${mmsi(one.mmsi)}.`),
  ];
}

export function confirmMerge(vessels) {
  const figure = (one) =>
    h(
      "figure.card.side",
      picture(one.pictured_by, { view: true, alt: title(one) }),
      h("figcaption", bold(one), h("small", dotted(one.mmsi && mmsi(one.mmsi), count(one.sightings, "passage"), one.last_seen_at && when(one.last_seen_at)))),
    );
  return confirmed("Merge these vessels?", [h("div.pair", vessels.map(figure)), h("p", mergeOutcome(vessels), " This can be undone.")], "Merge");
}
