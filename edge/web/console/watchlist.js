// Who and where to raise an alert for.

import { get, path, send } from "./api.js";
import { confirmed, filePicker, fill, form, h, notice } from "./dom.js";
import { paged, searchable } from "./list.js";
import { count, dotted, empty } from "./parts.js";
import { daemon } from "./status.js";
import { replaceAddress } from "./visit.js";
import { describeWatch, removeWatches, watchKind, watchTitle } from "./watch.js";

export async function watchlist(words, signal) {
  const [zones, { field, results, refresh }] = await Promise.all([
    allZones(),
    searchable(words, "Name, MMSI or reason", list, (typed) => replaceAddress(path`#/watchlist/${typed}`)),
  ]);
  addEventListener("changed", () => refresh().catch(() => {}), { signal });
  return [h("div.bar", h("h1", "Watchlist"), field), h("div.columns", results, h("div.stack.adding.for-operator", vesselForm(), zoneForm(zones)))];
}

function list(typed) {
  const load = (last, limit) => get(path`watchlist/rows?q=${typed}&limit=${limit}` + (last ? path`&before=${last.number}` : ""));
  const none = typed.trim()
    ? empty("No entry fits", "Try a part of the name, the MMSI or the reason.")
    : empty("Nothing is watched", "Add a name or an MMSI, import a list, or press Watch on a vessel's page.");
  return paged("div.card.rows", load, row, none);
}

function row(one) {
  async function remove() {
    const consequence = h("p", describeWatch(one), " raises no more alerts. Its earlier alerts stay.");
    if (await confirmed("Remove this from the watchlist?", consequence, "Remove")) await removeWatches([one], `Removed ${watchTitle(one)}.`);
  }
  const label = one.kind === "vessel" ? h("a", { href: path`#/vessel/${one.key}` }, one.label) : watchTitle(one);
  const words = h("span.words", h("strong", h("bdi", label)), h("small", dotted(watchKind(one), one.note)));
  return h("div.row", { tabindex: -1 }, words, h("button.quiet.for-operator", { onclick: remove, "aria-label": `Remove ${watchTitle(one)}` }, "Remove"));
}

const adding = (kind) => async (fields, element) => {
  await send("POST", "watchlist", { kind, ...fields });
  element.reset();
  notice(`${fields.value} is watched.`);
};

function vesselForm() {
  const leftOut = h("div", { role: "status" });

  async function addFromFile(file) {
    fill(leftOut);
    const { rows, changed, warnings } = await send("POST", "watchlist/import", file);
    fill(leftOut, warnings.map((one) => h("p", one)));
    if (!changed) notice("Nothing has changed. The list has all of that file already.");
    else notice(`Imported ${count(changed, "row")}.` + (changed < rows ? ` The list had the other ${(rows - changed).toLocaleString("en")} already.` : ""));
  }

  return form(
    ".card.fields",
    adding("name"),
    h("label", "Name or MMSI", h("input", { name: "value", required: true, maxlength: 200 })),
    h("label", "Reason", h("input", { name: "note", maxlength: 1000 })),
    h("div.actions", h("button.primary", "Add"), filePicker("Import CSV", ".csv,.tsv,.txt", addFromFile)),
    h("small", "A CSV file needs a column headed name or MMSI, and may have one of notes."),
    leftOut,
  );
}

function zoneForm(zones) {
  if (!zones.length) return h("p.facts", "To watch a zone for unknown vessels, draw one first: choose Areas on a ", h("a", { href: "#/" }, "camera"), ".");
  return form(
    ".card.fields",
    adding("zone"),
    h("label", "Any vessel without a name in", h("select", { name: "value" }, zones.map((zone) => h("option", { value: zone }, zone)))),
    h("div.actions", h("button", "Watch zone")),
  );
}

async function allZones() {
  const ofCamera = async (camera) =>
    (await get(path`cameras/${camera}/areas`)).filter((one) => one.kind === "zones").map((one) => `${camera}/${one.name}`);
  return (await Promise.all(Object.keys(daemon.status.cameras).map(ofCamera))).flat();
}
