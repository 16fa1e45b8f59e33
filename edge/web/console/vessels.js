// The gallery, searched by words or by a photograph.

import { get, path, send } from "./api.js";
import { filePicker, fill, h, notice } from "./dom.js";
import { empty, paged, vesselCard } from "./parts.js";
import { replaceAddress } from "./visit.js";

const TYPING_MS = 200;

export async function vessels(words, signal) {
  const remember = (typed) => signal.aborted || replaceAddress(path`#/vessels/${typed}`);
  const { field, results } = await finder(words, vesselCard, remember);

  async function byPhotograph(file) {
    notice("Comparing…");
    const found = await send("POST", "search", file);
    notice("");
    const list = h("div.tiles", found.map((one) => vesselCard(one)));
    fill(results, found.length ? [h("h2", `Most like ${file.name}`), list] : nothingKnown());
  }

  return [h("div.bar", h("h1", "Vessels"), field, filePicker("Find by photograph", "image/*,.heic,.heif", byPhotograph)), results];
}

// A search field, and the vessels that it finds.
export async function finder(words, card, searched = () => {}) {
  const results = h("div");
  const field = h("input", { type: "search", value: words, maxlength: 200, "aria-label": "Search", placeholder: "Name, MMSI, type or notes", oninput });

  async function search(typed) {
    const load = (last, limit) => get(path`vessels?order=seen&q=${typed}&after=${last?.vessel_id ?? ""}&limit=${limit}`);
    const none = typed.trim() ? empty("No vessel fits", "Try fewer words, or only the start of a name.") : nothingKnown();
    const found = await paged("div.tiles", load, card, none);
    if (typed === field.value) fill(results, found);
  }

  async function oninput() {
    const typed = field.value;
    await new Promise((resolve) => setTimeout(resolve, TYPING_MS));
    if (typed !== field.value) return;
    searched(typed);
    await search(typed);
  }

  await search(field.value);
  return { field, results };
}

const nothingKnown = () =>
  empty("No vessels yet", "They are enrolled as they pass. To add some from photographs, run ", h("code", "hullprint gallery enrol FOLDER"), ".");
