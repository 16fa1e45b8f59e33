// One vessel: what is known of it, and what an operator can do about that.

import { get, path, repeat } from "./api.js";
import { correctionRow } from "./corrections.js";
import { h, refill } from "./dom.js";
import { paged } from "./list.js";
import { markAsNonVessel } from "./non-vessels.js";
import { paintedText } from "./painted-text.js";
import { count, dotted, empty, mmsi, passageRow, picture, title, when } from "./parts.js";
import { forget, merge, split, stopWatching, untie, watch } from "./vessel-actions.js";
import { vesselDetails } from "./vessel-details.js";
import { go } from "./visit.js";
import { watchTitle } from "./watch.js";

const ON_TIMELINE = 200;

export async function vessel(asked, signal) {
  let known = await get(path`vessels/${asked}`);
  const id = known.vessel_id;
  const summary = h("div");
  const texts = h("div");
  const views = h("div.tiles");
  const lanes = h("div");
  const details = vesselDetails(known);
  const ticked = new Set();
  const passagesAfter = (last, limit) => get(path`passages?vessel_id=${id}&after=${last?.track_id ?? ""}&limit=${limit}`);
  const correctionsBefore = (last, limit) => get(path`corrections?vessel_id=${id}&involving=true&limit=${limit}` + (last ? path`&before=${last.number}` : ""));

  function tick(value, what) {
    const onchange = ({ target }) => (target.checked ? ticked.add(value) : ticked.delete(value));
    return h("label.tick.for-operator", h("input", { type: "checkbox", value, checked: ticked.has(value), onchange, "aria-label": `This ${what} is of another vessel` }));
  }

  function view(one) {
    const caption = h("small", one.camera ? dotted(one.camera, when(one.first_at)) : "No passage");
    return h("div.card.tile", picture(one.track_id, { alt: "A view of the vessel" }), h("div.ticked-row", tick(one.track_id, "view"), caption));
  }

  function heading() {
    const tickedTracks = () => [...new Set([...page.querySelectorAll(".tick input:checked")].map((box) => box.value))];
    const isWatched = known.watched_by.length > 0;
    const actions = h(
      "div.actions.for-operator",
      h("button", { onclick: () => (isWatched ? stopWatching : watch)(known) }, isWatched ? "Stop watching" : "Watch"),
      h("button", { onclick: () => merge(known) }, "Merge with…"),
      h("button", { onclick: () => split(known, tickedTracks()) }, "Split off ticked"),
      known.mmsi && h("button", { onclick: () => untie(known) }, "Wrong MMSI"),
      known.sightings > 0 && h("button", { onclick: () => markAsNonVessel(known) }, "Not a vessel"),
      h("button.danger", { onclick: () => forget(known) }, "Forget"),
    );
    const name = h("h1", h("bdi", title(known)));
    return [h("div.bar", name, actions), h("p.facts", isWatched && [h("span.chip.alert", "Watched"), " "], dotted(...facts(known)))];
  }

  async function show() {
    refill(summary, [title(known), known.watched_by, known.sightings, facts(known).filter((one) => typeof one === "string")], heading);
    refill(texts, known.texts, paintedText);
    refill(views, known.views, (all) => all.map(view));
    details.follow(known);
    if (lanes.passages === known.sightings) return;
    lanes.passages = known.sightings;
    refill(lanes, await passagesAfter(null, ON_TIMELINE), (latest) => latest.length > 1 && timeline(latest));
  }

  // If someone has forgotten it, or merged it into another, the page is opened again and says so or shows that one.
  async function follow() {
    const now = await get(path`vessels/${id}`).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
    if (signal.aborted) return;
    if (now?.vessel_id !== id) return document.querySelector("dialog") || go();
    known = now;
    await show();
  }

  const passageLine = (one) => h("div.ticked-row", { tabindex: -1 }, tick(one.track_id, "passage"), passageRow(one, one.camera));
  const correctionLine = (one) => correctionRow(one, { vesselId: id });
  const [passages, corrections] = await Promise.all([
    paged("div.card.rows", passagesAfter, passageLine, empty("No passages yet", "They appear when a camera recognises it.")),
    paged("div.card.rows", correctionsBefore, correctionLine, empty("No corrections", "What you name, merge or review is listed here, and so is what the daemon revises."), "corrections"),
    show(),
  ]);
  repeat(follow, 3000, signal);
  addEventListener("changed", () => Promise.allSettled([follow(), passages.refresh(), corrections.refresh()]), { signal });
  const page = h(
    "div",
    summary,
    texts,
    h("div.columns", h("div.stack", h("h2", "Views"), views, h("h2", "Passages"), lanes, passages), h("div.stack", h("h2", "Details"), details, h("h2", "Corrections"), corrections)),
  );
  return page;
}

function facts(known) {
  const listedAs = known.watched_by.filter((row) => row.kind !== "vessel").map((row) => `“${watchTitle(row)}”`);
  return [
    listedAs.length > 0 && `listed as ${listedAs.join(", ")}`,
    known.name_source === "read" && "name read on its hull",
    known.registration,
    known.mmsi && mmsi(known.mmsi),
    known.ship_type,
    known.given_name && known.ais_name && `sends the name ${known.ais_name}`,
    count(known.sightings, "passage"),
    ["enrolled ", when(known.enrolled_at)],
  ];
}

// A lane for each camera, and a dot for each passage.
function timeline(passages) {
  const moments = passages.map((one) => one.first_at).sort();
  const [first, last] = [moments[0], moments.at(-1)];
  const place = (at) => `${(100 * (Date.parse(at) - Date.parse(first))) / (Date.parse(last) - Date.parse(first) || 1)}%`;
  const dot = (one) => h("span", { style: { left: place(one.first_at) }, title: when(one.first_at).textContent });
  const lane = (camera) => [h("small", camera), h("div.lane", passages.filter((one) => one.camera === camera).map(dot))];
  const cameras = [...new Set(passages.map((one) => one.camera))].sort();
  return h("div.card.timeline", { "aria-hidden": "true" }, cameras.map(lane), h("small.axis", when(first), when(last)));
}
