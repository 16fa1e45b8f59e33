// A correction as a sentence that names the other vessel, with who made it.

import { path, send } from "./api.js";
import { h } from "./dom.js";
import { count, dotted, person, vesselLink, when } from "./parts.js";

// `subject` is the id of the vessel whose page this is, if any. `afterUndo` is called when an undo has succeeded.
export function correctionRow(correction, subject, afterUndo) {
  const undo = () => send("POST", path`corrections/${correction.number}/undo`).then(afterUndo);
  const { by, at, reason, undoable } = correction;
  return h(
    "div.row",
    { tabindex: -1 },
    h("span.words", h("span", sentence(correction, subject)), reason && h("small.typed", reason), h("small", dotted(by && ["by ", person(by)], when(at)))),
    undoable && h("button.quiet.for-operator", { onclick: undo }, "Undo"),
  );
}

function sentence(correction, subject) {
  const { action, name, track_ids: tracks } = correction;
  const named = (id, vessel) => (id === subject ? "this vessel" : vessel ? vesselLink(vessel) : "a forgotten vessel");
  const own = named(correction.vessel_id, correction.vessel);
  const other = correction.other_vessel_id && named(correction.other_vessel_id, correction.other_vessel);
  const passage = subject ? h("a", { href: path`#/passage/${tracks[0]}` }, "a passage") : "this passage";
  const isMerge = correction.other_vessel_id !== correction.vessel_id;
  const sentences = {
    named: name ? ["Named ", h("bdi", name)] : "Removed its name",
    noted: "Edited the notes",
    described: "Entered its registration, MMSI, type or length",
    untied: "Removed its MMSI",
    enrolled: tracks.length ? ["Enrolled ", passage, " as ", own] : ["Enrolled from photographs as ", h("bdi", name)],
    merged: ["Merged ", other, " into ", own],
    split: [`Split ${count(tracks.length, "passage")} off `, other, ", as ", own],
    confirmed: ["Confirmed that ", passage, " is ", other, isMerge && [", now merged into ", own]],
    rejected: ["Answered that ", passage, " is not ", other],
    assigned: ["Assigned ", passage, " to ", own, other && [", from ", other]],
    deleted: "Deleted a passage",
    undone: [tracks.length ? ["Undid an answer about ", passage] : ["Undid the merge of ", own], other && [" and ", other]],
    conflict: "A conflict with another node",
  };
  return sentences[action] ?? action;
}
