// Finds vessels by words.

import { get, path } from "./api.js";
import { ask, h } from "./dom.js";
import { paged, searchable } from "./list.js";
import { empty, picture, vesselCard } from "./parts.js";

// A search field, and the vessels that it finds. `onSearch` is called with the words of each new search.
export function finder(words, card, onSearch, { order = "seen", type = "" } = {}) {
  function list(typed) {
    const load = (last, limit) => get(path`vessels?order=${order}&type=${type}&q=${typed}&after=${last?.vessel_id ?? ""}&limit=${limit}`);
    return paged("div.tiles", load, card, typed.trim() || type ? empty("No vessel fits", "Try fewer words, or only the start of a name.") : nothingKnown());
  }
  return searchable(words, "Name, MMSI, id, type or notes", list, onSearch);
}

// Asks for a vessel, beside the picture of this track if one is given. Resolves to that vessel's full record, or to undefined.
export async function chooseVessel(heading, trackId, exceptId) {
  let choose;
  const { field, results } = await finder("", (one) => vesselCard(one, { onclick: () => choose(one), disabled: one.vessel_id === exceptId }));
  const chosen = await ask(heading, (close) => {
    choose = close;
    return [h("div.chooser", trackId && picture(trackId, { alt: "The vessel to find" }), field), results];
  });
  return chosen && get(path`vessels/${chosen.vessel_id}`);
}

export const nothingKnown = () =>
  empty("No vessels yet", "They are enrolled as they pass. To add some from photographs, run ", h("code", "hullprint gallery enrol FOLDER"), ".");
