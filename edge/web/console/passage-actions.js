// What an operator can do with one passage.

import { get, path, send } from "./api.js";
import { confirmed, h, notice, noticeWithUndo } from "./dom.js";
import { chooseVessel } from "./finder.js";
import { confirmMerge } from "./merge.js";
import { count, picture, title, vesselLink } from "./parts.js";
import { forget } from "./vessel-actions.js";
import { go } from "./visit.js";

export function passageActions(passage) {
  const route = path`passages/${passage.track_id}`;
  const own = () => picture(passage.track_id, { alt: "This passage" });

  // Its vessel, if nothing else is known of that. What is done to the passage is then done to the vessel.
  async function soleOwner() {
    const vessel = passage.vessel_id && (await get(path`vessels/${passage.vessel_id}`));
    return vessel?.sightings === 1 && vessel.views.every((one) => one.track_id === passage.track_id) ? vessel : null;
  }

  async function assign() {
    const chosen = await chooseVessel("Which vessel is this?", passage.track_id, passage.vessel_id);
    if (!chosen) return;
    const owner = await soleOwner();
    const pictures = h("div.pair", own(), picture(chosen.pictured_by, { view: true, alt: title(chosen) }));
    const question = [pictures, h("p", "This becomes a passage of ", h("strong", h("bdi", title(chosen))), ", and teaches what it looks like.")];
    if (await (owner ? confirmMerge([owner, chosen]) : confirmed("Assign this passage?", question, "Assign"))) await giveTo(chosen);
  }

  async function giveTo(vessel) {
    const { correction } = await send("POST", `${route}/assign`, { vessel_id: vessel.vessel_id });
    noticeWithUndo(`It is ${title(vessel)}.`, () => send("POST", path`corrections/${correction}/undo`));
  }

  async function enrol() {
    const consequence = passage.vessel_id ? ["It is taken from ", vesselLink(passage), ", and the daemon will never merge the two."] : "It gets an id of its own.";
    if (!(await confirmed("Make this a new vessel?", [own(), h("p", consequence)], "Enrol"))) return;
    await send("POST", `${route}/enrol`);
    notice("This is now a vessel of its own.");
  }

  async function remove() {
    const owner = await soleOwner();
    if (owner) return forget(owner, "This is its vessel's only passage, so the vessel is forgotten too.");
    const alerts = passage.alerts.length ? ` and its ${count(passage.alerts.length, "alert")}` : "";
    const consequence = `It is deleted for good, with its pictures${alerts}.${passage.vessel_id ? " Its vessel stays." : ""}`;
    if (!(await confirmed("Delete this passage?", [own(), h("p", consequence)], "Delete"))) return;
    await send("DELETE", route);
    go(passage.vessel_id ? path`#/vessel/${passage.vessel_id}` : "#/");
    notice("Deleted.");
  }

  return h(
    "div.actions.for-operator",
    passage.verdict === "matched" && !passage.confirmed && h("button", { onclick: () => giveTo(passage) }, "Confirm"),
    h("button", { onclick: assign }, "Assign to…"),
    passage.verdict !== "new" && h("button", { onclick: enrol }, "New vessel"),
    passage.ended && h("button.danger", { onclick: remove }, "Delete"),
  );
}
