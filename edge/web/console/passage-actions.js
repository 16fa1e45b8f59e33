// What an operator can do with one passage.

import { get, path, send } from "./api.js";
import { offerUndo } from "./corrections.js";
import { confirmed, h, notice } from "./dom.js";
import { chooseVessel } from "./finder.js";
import { bold, count, picture, title, vesselLink } from "./parts.js";
import { forget } from "./vessel-actions.js";
import { go } from "./visit.js";

const ENTERED = ["given_name", "notes", "given_registration", "given_mmsi", "given_type", "given_length_m"];

const route = (passage) => path`passages/${passage.track_id}`;
const ownPicture = (passage) => picture(passage.track_id, { alt: "This passage" });
const readVessel = (vesselId) => vesselId && get(path`vessels/${vesselId}`);

// Whether nothing but this passage has been seen of the vessel.
export const isSoleOwner = (vessel, passage) => vessel?.sightings === 1 && vessel.views.every((one) => one.track_id === passage.track_id);

// `isAlone` says that it is all that has been seen of its vessel.
export function passageActions(passage, isAlone) {
  const isForgotten = passage.no_id_reason === "forgotten";
  const mayBeWrong = passage.vessel_id && !passage.confirmed && !(isAlone && passage.verdict === "new");
  return h(
    "div.actions.for-operator",
    mayBeWrong && h("button", { onclick: () => giveTo(passage, passage) }, "Confirm"),
    !isForgotten && h("button", { onclick: () => chooseAndAssign(passage) }, "Assign to…"),
    !isForgotten && !isAlone && h("button", { onclick: () => enrol(passage) }, "New vessel"),
    passage.ended && h("button.danger", { onclick: () => remove(passage) }, "Delete"),
  );
}

async function chooseAndAssign(passage) {
  const chosen = await chooseVessel("Which vessel is this?", passage.track_id, passage.vessel_id);
  if (chosen) await assignTo(passage, chosen.vessel_id);
}

export async function assignTo(passage, vesselId) {
  const [chosen, owner] = await Promise.all([vesselId, passage.vessel_id].map(readVessel));
  const carried = [passage.texts.length > 0 && "what was read on its hull", passage.ais && "what it sent by AIS"].filter(Boolean).join(" and ");
  const question = [
    h("div.pair", ownPicture(passage), picture(chosen.pictured_by, { alt: title(chosen) })),
    h("p", "Only this passage moves to ", bold(chosen), carried && `, with ${carried}`, ". ", owner && whatIsLeft(owner, passage, chosen), " This can be undone."),
  ];
  if (await confirmed("Assign this passage?", question, "Assign")) await giveTo(passage, chosen);
}

function whatIsLeft(owner, passage, chosen) {
  if (!isSoleOwner(owner, passage)) return [bold(owner), " keeps all else."];
  if (ENTERED.some((field) => owner[field])) return [bold(owner), " stays, with what was entered for it, but without a passage. If the two are one vessel, merge them instead."];
  // An id that is left empty follows the passage that it was made for.
  const isFirst = passage.history.some((step) => step.verdict === "new" && step.vessel?.vessel_id === owner.vessel_id);
  const fate = isFirst ? ["its id", owner.watch_entry && ", with its watch,", " will stand for ", bold(chosen)] : "it leaves the list of vessels";
  return [bold(owner), " has no other passage and nothing was entered for it, so ", fate, "."];
}

async function giveTo(passage, vessel) {
  offerUndo(`It is ${title(vessel)}.`, await send("POST", `${route(passage)}/assign`, { vessel_id: vessel.vessel_id }));
}

async function enrol(passage) {
  const consequence = passage.vessel_id ? ["It is taken from ", vesselLink(passage), ", and the daemon will never merge the two."] : "It gets an id of its own.";
  if (!(await confirmed("Make this a new vessel?", [ownPicture(passage), h("p", consequence)], "Enrol"))) return;
  await send("POST", `${route(passage)}/enrol`);
  notice("This is now a vessel of its own.");
}

async function remove(passage) {
  const owner = await readVessel(passage.vessel_id);
  if (isSoleOwner(owner, passage)) return forget(owner, "This is its vessel's only passage, so the vessel is forgotten too.");
  const alerts = passage.alerts.length ? ` and its ${count(passage.alerts.length, "alert")}` : "";
  const counted = [passage.crossings.length && count(passage.crossings.length, "crossing"), passage.visits.length && count(passage.visits.length, "visit to a zone", "visits to zones")].filter(Boolean);
  const fromRegister = counted.length ? ` The register loses its ${counted.join(" and ")}, and so does any statement that is not closed.` : "";
  const consequence = `It is deleted for good, with its pictures${alerts}.${fromRegister}${owner ? " Its vessel stays." : ""}`;
  if (!(await confirmed("Delete this passage?", [ownPicture(passage), h("p", consequence)], "Delete"))) return;
  await send("DELETE", route(passage));
  go(owner ? path`#/vessel/${passage.vessel_id}` : "#/");
  notice("Deleted.");
}
