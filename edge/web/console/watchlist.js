// Who and where to raise an alert for, and the alerts that were raised.

import { get, path, poll, send } from "./api.js";
import { filePicker, fill, form, h, notice, refill } from "./dom.js";
import { count, dotted, empty, paged, picture, title, when } from "./parts.js";

const ALERTS = { watched: "Watched", unknown: "Unknown", silent: "No AIS", other_hull: "Other hull" };
const ENTRIES = { vessel: "Known vessel", name: "Name", mmsi: "MMSI", zone: "Unknown vessels in this zone" };

export async function watchlist(_, signal) {
  const entries = h("div");
  const leftOut = h("div", { role: "status" });

  async function listEntries() {
    const load = (last, limit) => get(path`watchlist?limit=${limit}` + (last ? path`&before=${last.number}` : ""));
    const none = empty("Nothing is watched", "Add a name or an MMSI, import a list, or press Watch on a vessel's page.");
    fill(entries, await paged("div.card.rows", load, entry, none));
  }

  function entry(one) {
    const remove = () => send("DELETE", path`watchlist/${one.number}`).then(listEntries);
    const label = one.kind === "vessel" ? h("a", { href: path`#/vessel/${one.key}` }, one.label) : one.label;
    const words = h("span.words", h("strong", h("bdi", label)), h("small", dotted(ENTRIES[one.kind], one.note)));
    return h("div.row", { tabindex: -1 }, words, h("button.quiet", { onclick: remove, "aria-label": `Remove ${one.label}` }, "Remove"));
  }

  async function add(fields, element) {
    await send("POST", "watchlist", fields);
    element.reset();
    await listEntries();
  }

  async function addFromFile(file) {
    fill(leftOut);
    const { rows, warnings } = await send("POST", "watchlist/import", file);
    fill(leftOut, warnings.map((one) => h("p", one)));
    notice(`Imported ${count(rows, "row")}.`);
    await listEntries();
  }

  const [zones] = await Promise.all([allZones(), listEntries()]);
  const byName = form(
    ".card.fields",
    (fields, element) => add({ kind: "name", ...fields }, element),
    h("label", "Name or MMSI", h("input", { name: "value", required: true, maxlength: 200 })),
    h("label", "Reason", h("input", { name: "note", maxlength: 1000 })),
    h("div.actions", h("button.primary", "Add"), filePicker("Import CSV", ".csv,.tsv,.txt", addFromFile)),
    h("small", "A CSV file needs a column headed name or MMSI, and may have one of notes."),
    leftOut,
  );
  const byZone = form(
    ".card.fields",
    (fields, element) => add({ kind: "zone", ...fields }, element),
    h("label", "Any vessel without a name in", h("select", { name: "value" }, zones.map((zone) => h("option", { value: zone }, zone)))),
    h("div.actions", h("button", "Watch zone")),
  );
  const noZones = h("p.facts", "To watch a zone for unknown vessels, draw one first: choose Areas on a ", h("a", { href: "#/" }, "camera"), ".");
  return [
    h("h1", "Watchlist"),
    h("div.columns", h("div.stack", h("h2", "Watched"), entries), h("div.stack", h("h2", "Add"), byName, zones.length ? byZone : noZones)),
  ];
}

async function allZones() {
  const ofCamera = async (camera) =>
    (await get(path`cameras/${camera}/areas`)).filter((one) => one.kind === "zones").map((one) => `${camera}/${one.name}`);
  return (await Promise.all(Object.keys((await get("status")).cameras).map(ofCamera))).flat();
}
