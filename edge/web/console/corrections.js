// A correction as a sentence that names the other vessel, with who made it, and its Undo.

import { path, send } from "./api.js";
import { h, notice, noticeWithUndo } from "./dom.js";
import { count, dotted, person, vesselLink, when } from "./parts.js";

const NOUNS = {
  named: "a change of name",
  noted: "an edit of the notes",
  described: "an edit of the details",
  untied: "the removal of an MMSI",
  reread: "a correction of painted text",
  enrolled: "an enrolment",
  merged: "a merge",
  split: "a split",
  confirmed: "an answer",
  rejected: "an answer",
  assigned: "an assignment",
};

const undo = (number) => send("POST", path`corrections/${number}/undo`);

// `answer` is what the daemon answers to a correction.
export const offerUndo = (news, answer) => noticeWithUndo(news, () => undo(answer.correction));

// These three take a correction, or a step of a passage's history.
export const undoWords = (one) => `${one.is_redo ? "Restored" : "Undid"} ${NOUNS[one.undone] ?? "a correction"}`;
export const undoneMark = (one) => one.is_undone && h("span.chip", "Undone");

export function signature(one) {
  if (!one.at) return h("small", "as an earlier release had stored it");
  const author = one.decided_by === "models" ? "the daemon" : one.by ? person(one.by) : "an operator";
  return h("small", dotted(["by ", author], when(one.at)));
}

// `page` has the `vesselId` or the `trackId` that the page is about.
export function correctionRow(correction, page) {
  const { reason, undoable, number } = correction;
  return h(
    correction.is_undone ? "div.row.undone" : "div.row",
    { tabindex: -1 },
    h("span.words", h("span", sentence(correction, page)), reason && h("small.typed", reason), signature(correction)),
    undoneMark(correction),
    undoable && h("button.quiet.for-operator", { onclick: () => undo(number).then(() => notice("Undone.")) }, "Undo"),
  );
}

function sentence(correction, page) {
  const { action, name, text, track_ids: tracks } = correction;
  const named = (id, vessel) => id && (id === page.vesselId ? "this vessel" : vessel ? vesselLink(vessel) : "a forgotten vessel");
  const own = named(correction.vessel_id, correction.vessel);
  const other = named(correction.other_vessel_id, correction.other_vessel);
  const passage = tracks[0] === page.trackId ? "this passage" : h("a", { href: path`#/passage/${tracks[0]}` }, "a passage");
  const isMerge = correction.other_vessel_id !== correction.vessel_id;
  const sentences = {
    named: name ? ["Named ", h("bdi", name)] : "Removed its name",
    noted: "Edited the notes",
    described: "Entered its registration, MMSI, type or length",
    untied: "Removed its MMSI",
    reread: ["Corrected a line on ", passage, text && [" to ", h("bdi", text)], text === "" && ": it is no text"],
    enrolled: tracks.length ? ["Enrolled ", passage, " as ", own] : ["Enrolled from photographs as ", h("bdi", name)],
    merged: ["Merged ", other, " into ", own],
    split: [`Split ${count(tracks.length, "passage")} off `, other, ", as ", own],
    confirmed: ["Confirmed that ", passage, " is ", other, isMerge && [", now merged into ", own]],
    rejected: ["Answered that ", passage, " is not ", other],
    assigned: ["Assigned ", passage, " to ", own, other && [", from ", other]],
    deleted: "Deleted a passage",
    undone: [undoWords(correction), other && own && isMerge && [", about ", own, " and ", other]],
    conflict: "A conflict with another node",
  };
  return sentences[action] ?? action;
}
