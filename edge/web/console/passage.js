// One passage: what happened, who decided which vessel it is and why, and what an operator can do about that.

import { alertRow } from "./alerts.js";
import { get, path, poll } from "./api.js";
import { correctionRow } from "./corrections.js";
import { h, notice, refill } from "./dom.js";
import { footage } from "./footage.js";
import { candidatePicture, directionWords, dotted, duration, empty, legend, mmsi, NO_ID_REASONS, outcome, percent, picture, side, vesselLink, when } from "./parts.js";
import { paintedText } from "./painted-text.js";
import { passageActions } from "./passage-actions.js";
import { go } from "./visit.js";

export async function passage(trackId, signal) {
  const summary = h("div");
  const texts = h("div");
  const reasons = h("div");
  const history = h("div.stack.spaced");
  const recorded = h("div");

  async function refresh() {
    const [passed, files] = await Promise.all([get(path`passages/${trackId}`), get(path`passages/${trackId}/evidence`)]);
    const vessel = passed.vessel_id && (await get(path`vessels/${passed.vessel_id}`));
    const { seen, candidates, confirmed, alerts, corrections } = passed;
    refill(summary, passed, heading);
    refill(texts, passed.texts, (lines) => paintedText(lines.map((line, position) => ({ ...line, patch: { track_id: trackId, position } }))));
    refill(reasons, [seen, candidates, confirmed, passed.verdict, passed.vessel_id, passed.name, passed.no_id_reason], () => (seen ? evidence(passed, vessel) : whyNoId(passed) || noPictures()));
    refill(recorded, files, () => footage(trackId, files));
    refill(history, [alerts, corrections], () => [
      alerts.length > 0 && [h("h2", "Alerts"), h("div.card.rows", alerts.map(alertRow))],
      corrections.length > 0 && [h("h2", "Corrections"), h("div.card.rows", corrections.map((one) => correctionRow(one, null, () => notice("Undone."))))],
    ]);
  }

  // A passage that someone else has deleted gives way to the page that says so.
  const follow = () => refresh().catch((error) => (error.status === 404 && summary.isConnected ? go() : Promise.reject(error)));
  await poll(follow, 3000, signal);
  addEventListener("changed", () => refresh().catch(() => {}), { signal });
  return [summary, texts, reasons, history, recorded];
}

function heading(passed) {
  const crossings = passed.crossings.map((one) => ["crossed ", h("a", { href: path`#/camera/${passed.camera}` }, one.line), ` ${directionWords(one)}`]);
  const lasted = duration((Date.parse(passed.last_at) - Date.parse(passed.first_at)) / 1000);
  const end = passed.ended ? [" to ", when(passed.last_at), ` (${lasted})`] : ", still in view";
  const times = passed.ended && passed.last_at === passed.first_at ? when(passed.first_at) : [when(passed.first_at), end];
  const name = passed.vessel_id ? vesselLink(passed) : "an unidentified vessel";
  return [
    h("div.bar", h("h1", "Passage of ", name, " ", outcome(passed)), passageActions(passed)),
    h("p.facts", dotted(passed.camera, times, ...passed.zones.map((zone) => `in ${zone}`), ...crossings)),
    passed.ais && h("p.facts", transmission(passed.ais)),
  ];
}

const whyNoId = ({ no_id_reason: reason }) => reason in NO_ID_REASONS && empty("Why it has no id", NO_ID_REASONS[reason][1]);

const noPictures = () =>
  empty("Its pictures are not kept here", "They have expired, or another node took them. The setting ", h("code", "limits.picture_days"), " keeps them longer.");

// The candidates are what the models thought at the time. They are the reason only if the passage is still the first one's.
function evidence(passed, vessel) {
  const { candidates } = passed;
  const own = side(picture(passed.track_id, { alt: "This passage" }), passed.seen, h("strong", "This passage"), h("small", dotted(passed.camera, when(passed.first_at))));
  const likeness = (one) => side(candidatePicture(one), one.seen, h("strong", vesselLink(one)), h("small", `${percent(one.probability)} likely`));
  const section = (title, counterpart, othersTitle, others) => [
    h("h2", title),
    h("div.pair", own, counterpart),
    legend(),
    others.length > 0 && [h("h2", othersTitle), h("div.tiles.spaced", others.map(likeness))],
  ];
  const [best, ...runnersUp] = candidates;
  if (vessel && (passed.confirmed || (passed.verdict === "matched" && best?.vessel_id !== vessel.vessel_id))) {
    const title = passed.confirmed ? "An operator decided this" : "It came to this vessel by a later correction";
    const others = candidates.filter((one) => one.vessel_id !== vessel.vessel_id);
    return section(title, anotherView(passed, vessel), "Other vessels that the models had considered", others);
  }
  if (!best) return section("Why it is new", empty("Nothing to compare with", "No other vessel was known then."), "", []);
  const titles = { matched: "Why it was matched", new: "Enrolled as new: the likeliest known vessel was not likely enough" };
  const isMerged = passed.verdict === "new" && best.vessel_id === passed.vessel_id;
  const title = isMerged ? "Enrolled as new, and later merged with this vessel" : (titles[passed.verdict] ?? "Undecided: the likeliest known vessel");
  return section(title, likeness(best), "Runners-up", runnersUp);
}

function anotherView(passed, vessel) {
  const view = vessel.views.find((one) => one.track_id !== passed.track_id);
  if (!view) return empty("No other picture", "This is the only view of its vessel.");
  return h("figure.card.side", picture(view.track_id, { view: true, alt: "Its vessel" }), h("figcaption", h("strong", vesselLink(vessel)), h("small", "another view of it")));
}

function transmission(ais) {
  const degrees = (value, positive, negative) => `${Math.abs(value).toFixed(5)}° ${value < 0 ? negative : positive}`;
  const position = `${degrees(ais.latitude, "N", "S")} ${degrees(ais.longitude, "E", "W")}`;
  return dotted(`AIS: ${mmsi(ais.mmsi)}`, ais.name, ais.ship_type, position, ais.speed_kn != null && `${ais.speed_kn} kn`);
}
