// What an operator can do with a vessel. Each asks first, and says all that it will change.

import { get, path, send } from "./api.js";
import { ask, confirmed, h, notice } from "./dom.js";
import { chooseVessel } from "./finder.js";
import { confirmMerge } from "./merge.js";
import { count, mmsi, picture, title } from "./parts.js";
import { go } from "./visit.js";
import { describeWatch, removeWatches } from "./watch.js";

const route = (vessel) => path`vessels/${vessel.vessel_id}`;
const open = (vessel) => go(path`#/vessel/${vessel.vessel_id}`);

export async function watch(vessel) {
  await send("POST", "watchlist", { kind: "vessel", value: vessel.vessel_id });
  notice("Each of its passages will raise an alert.");
}

export async function stopWatching(asShown) {
  const rows = (await get(route(asShown))).watched_by;
  const consequence = [
    h("p", "It is watched by these entries. All are removed, also for any other vessel with the same name or MMSI."),
    h("ul", rows.map((row) => h("li", describeWatch(row)))),
  ];
  const isOwnEntry = rows.every((row) => row.kind === "vessel");
  if (isOwnEntry || (await confirmed(`Stop watching ${title(asShown)}?`, consequence, "Stop watching"))) await removeWatches(rows, "It is off the watchlist.");
}

export async function merge(vessel) {
  const other = await chooseVessel("Which is the same vessel?", vessel.pictured_by, vessel.vessel_id);
  if (!other || !(await confirmMerge([await get(route(vessel)), other]))) return;
  open(await send("POST", `${route(vessel)}/merge`, { other_vessel_id: other.vessel_id }));
  notice("Merged. To take that back, press Undo under Corrections.");
}

export async function split(vessel, trackIds) {
  if (!trackIds.length) throw new Error("Tick the views or passages that are of another vessel first.");
  const keepIdentity = await ask(`Which side is ${title(vessel)}?`, (close) => [
    h("p", "That side keeps the id, the name, the notes and the watch. The other becomes a new vessel."),
    h("div.actions", h("button", { onclick: () => close(false) }, "The rest"), h("button", { onclick: () => close(true) }, "The ticked ones")),
  ]);
  if (keepIdentity === undefined) return;
  open(await send("POST", `${route(vessel)}/split`, { track_ids: trackIds, keep_identity: keepIdentity }));
  notice("This is now a vessel of its own.");
}

export async function untie(vessel) {
  if (!(await confirmed(`Is ${mmsi(vessel.mmsi)} another vessel's?`, "This one loses it, with the name and the type that came with it.", "Take it away"))) return;
  await send("DELETE", `${route(vessel)}/mmsi`);
  notice("It has no MMSI now.");
}

export async function forget(asShown, why) {
  const vessel = await get(route(asShown));
  if (!(await confirmed(`Forget ${title(vessel)}?`, [why && h("p", why), losses(vessel)], "Forget"))) return;
  await send("DELETE", `${route(vessel)}?former_id_count=${vessel.former_ids.length}`);
  go("#/vessels");
  notice("Forgotten.");
}

// Everything that is deleted with a vessel.
export function losses(vessel) {
  const staying = vessel.watched_by.filter((row) => row.kind !== "vessel");
  const lost = [
    `${count(vessel.sightings, "passage")}, with their pictures, crossings and stays`,
    (vessel.given_name || vessel.notes) && "its name and notes",
    vessel.alerts > 0 && `${count(vessel.alerts, "alert")}, with any acknowledgements`,
    vessel.watch_entry && "its watchlist entry, so that it raises no alert when it comes back",
  ];
  return [
    picture(vessel.pictured_by, { alt: title(vessel) }),
    h("p", "This deletes, for good:"),
    h("ul", lost.filter(Boolean).map((one) => h("li", one))),
    staying.length > 0 && [h("p", "These watchlist entries stay:"), h("ul", staying.map((row) => h("li", describeWatch(row))))],
  ];
}
