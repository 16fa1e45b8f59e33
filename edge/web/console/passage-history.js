// How a passage came to its vessel: each step, and what the models compared it with.

import { signature, undoneMark, undoWords } from "./corrections.js";
import { h } from "./dom.js";
import { candidatePicture, dotted, empty, legend, outcome, percent, picture, POSSIBLE, side, title, vesselLink, when } from "./parts.js";
import { assignTo } from "./passage-actions.js";

const VERDICT_HEADINGS = { matched: "Why it was matched", new: "Why it was enrolled as new", uncertain: "Undecided: the likeliest known vessel" };
const MERGES = ["merged", "confirmed"];

const isVerdict = (step) => step.decided_by === "models" && !step.action && !step.with_vessel;

export const stepRows = (history) => history.map((step, index) => stepRow(step, history[index - 1]));

function stepRow(step, before) {
  return h(step.is_undone ? "div.row.undone" : "div.row", h("span.words", h("span", sentence(step, before)), signature(step)), undoneMark(step));
}

// Names change, so the id is shown beside one.
function withId(vessel) {
  return [vesselLink(vessel), (vessel.name || vessel.registration) && ` (${vessel.vessel_id.slice(0, 8)})`];
}

function sentence(step, before) {
  const vessel = step.vessel ? withId(step.vessel) : "unidentified";
  const staysPut = step.vessel?.vessel_id === before?.vessel?.vessel_id;
  if (step.action === "undone") return [undoWords(step), staysPut ? ": it is still " : ": it is now ", vessel];
  if (!step.vessel) return step.action === "forgotten" ? "Its vessel was forgotten" : "Left undecided";
  if (step.action === "split") return ["Split off as ", vessel];
  if (step.with_vessel) return MERGES.includes(step.action) ? ["Its vessel was merged into ", vessel] : ["Its vessel became ", vessel];
  if (step.action === "rejected") return ["Answered that it is none of its candidates, but ", vessel];
  if (step.verdict === "new") return ["Enrolled as new: ", vessel];
  if (isVerdict(step)) return ["Recognised as ", vessel, step.probability > 0 && `, ${percent(step.probability)} likely`];
  return [staysPut || step.action === "confirmed" ? "Confirmed as " : "Assigned to ", vessel];
}

// The step that the passage has its vessel from. An undo is one only if it has led somewhere new.
function decisiveStep({ history, vessel_id: vesselId }) {
  const stands = (step) => !step.is_undone && step.action !== "undone" && (step.vessel?.vessel_id ?? null) === vesselId;
  return history.findLast(stands) ?? history.at(-1);
}

// A passage keeps the verdict "new" when its vessel is merged into an older one.
export function standing(passed) {
  const step = decisiveStep(passed);
  const isMerged = passed.verdict === "new" && step?.with_vessel && MERGES.includes(step.action);
  return isMerged ? h("span.chip", "Merged") : outcome(passed);
}

// The comparison is what the models thought at the time. It is the reason only while their verdict stands.
export function reasons(passed, vessel) {
  const own = side(picture(passed.track_id, { alt: "This passage" }), passed.seen, h("strong", "This passage"), h("small", dotted(passed.camera, when(passed.first_at))));
  const section = (heading, counterpart, othersHeading, others) => [
    h("h2", heading),
    h("div.pair", own, counterpart),
    legend(),
    others.length > 0 && [h("h2", othersHeading), h("div.tiles.spaced", others.map((one) => likeness(one, passed)))],
  ];
  const step = decisiveStep(passed);
  const [best, ...runnersUp] = passed.compared;
  const isMoved = step?.verdict === "matched" && !step.at && best?.present_id !== passed.vessel_id; // by an earlier release
  if (vessel && step && (isMoved || !isVerdict(step))) {
    const byOperator = passed.confirmed ? "An operator decided this" : "An operator's correction brought it to this vessel";
    const byDaemon = step.at ? "The daemon revised its decision" : "It was with this vessel before the upgrade";
    const heading = step.decided_by === "models" ? byDaemon : byOperator;
    return section(heading, anotherView(passed, vessel), "What the models compared it with at the time", passed.compared);
  }
  const nothing = empty("Nothing to compare with", "Either no other vessel was known then, or none of them could have been here.");
  return section(VERDICT_HEADINGS[passed.verdict] ?? "What it was compared with", best ? likeness(best, passed) : nothing, "Runners-up", runnersUp);
}

// A candidate under the id that it had then.
function likeness(one, passed) {
  const now = one.present_id && passed.candidates.find((other) => other.track_id === one.track_id);
  const moved = now && now.vessel_id !== one.vessel_id && ["this picture is now of ", vesselLink(now)];
  const mayBeIt = now && now.vessel_id !== passed.vessel_id && !passed.confirmed && one.probability >= POSSIBLE;
  return side(
    now || !one.is_forgotten ? candidatePicture(one) : picture(null), // the browser may still have it
    one.seen,
    h("strong", vesselLink(one)),
    h("small", dotted(`${percent(one.probability)} likely`, moved)),
    mayBeIt && h("button.quiet.for-operator", { onclick: () => assignTo(passed, now.vessel_id), "aria-label": `Assign to ${title(now)}` }, "Assign"),
  );
}

function anotherView(passed, vessel) {
  const view = vessel.views.find((one) => one.track_id !== passed.track_id);
  if (!view) return empty("No other picture", "This is the only view of its vessel.");
  return h("figure.card.side", picture(view.track_id, { alt: "Its vessel" }), h("figcaption", h("strong", vesselLink(vessel)), h("small", "another view of it")));
}
