// One passage: what happened, who decided which vessel it is and why, and what an operator can do about that.

import { alertRow } from "./alerts.js";
import { get, path, poll } from "./api.js";
import { correctionRow } from "./corrections.js";
import { h, refill } from "./dom.js";
import { footage } from "./footage.js";
import { directionWords, dotted, duration, empty, exactly, HEADINGS, mmsi, NO_ID_REASONS, vesselLink, when } from "./parts.js";
import { paintedText } from "./painted-text.js";
import { isSoleOwner, passageActions } from "./passage-actions.js";
import { reasons, standing, stepRows } from "./passage-history.js";
import { go } from "./visit.js";

export async function passage(trackId, signal) {
  const summary = h("div");
  const texts = h("div");
  const comparison = h("div");
  const lists = h("div.stack.spaced");
  const recorded = h("div");

  async function refresh() {
    const [passed, files] = await Promise.all([get(path`passages/${trackId}`), get(path`passages/${trackId}/evidence`)]);
    const vessel = passed.vessel_id && (await get(path`vessels/${passed.vessel_id}`));
    const { seen, compared, candidates, history, alerts, corrections } = passed;
    const isAlone = isSoleOwner(vessel, passed);
    const place = (position) => ({ track_id: trackId, position });
    const lines = passed.texts.map((line, position) => ({ ...line, patch: place(position), read_on: place(position) }));
    refill(summary, [passed, isAlone], () => heading(passed, isAlone));
    refill(texts, lines, paintedText);
    refill(comparison, [seen, compared, candidates, history, vessel?.views, passed.no_id_reason], () => (seen ? reasons(passed, vessel) : whyNoId(passed) || noPictures()));
    refill(recorded, files, () => footage(trackId, files));
    refill(lists, [history, alerts, corrections], () => [
      history.length > 0 && [h("h2", "History"), h("div.card.rows.steps", stepRows(history))],
      alerts.length > 0 && [h("h2", "Alerts"), h("div.card.rows", alerts.map(alertRow))],
      corrections.length > 0 && [h("h2", "Corrections"), h("div.card.rows", corrections.map((one) => correctionRow(one, { trackId })))],
    ]);
  }

  // A passage that someone else has deleted gives way to the page that says so.
  const follow = () => refresh().catch((error) => (error.status === 404 && summary.isConnected ? go() : Promise.reject(error)));
  await poll(follow, 3000, signal);
  addEventListener("changed", () => refresh().catch(() => {}), { signal });
  return [summary, texts, comparison, lists, recorded];
}

function heading(passed, isAlone) {
  const crossings = passed.crossings.map((one) => ["crossed ", h("a", { href: path`#/camera/${passed.camera}` }, one.line), ` ${directionWords(one)}`, one.at && [" at ", exactly(one.at)]]);
  const lasted = duration((Date.parse(passed.last_at) - Date.parse(passed.first_at)) / 1000);
  const end = passed.ended ? [" to ", when(passed.last_at), ` (${lasted})`] : ", still in view";
  const times = passed.ended && passed.last_at === passed.first_at ? when(passed.first_at) : [when(passed.first_at), end];
  const name = passed.vessel_id ? vesselLink(passed) : "an unidentified vessel";
  return [
    h("div.bar", h("h1", "Passage of ", name, " ", standing(passed)), passageActions(passed, isAlone)),
    h("p.facts", dotted(passed.camera, times, HEADINGS[passed.heading], ...passed.zones.map((zone) => `in ${zone}`), ...crossings)),
    passed.ais && h("p.facts", transmission(passed.ais)),
  ];
}

const whyNoId = ({ no_id_reason: reason }) => reason in NO_ID_REASONS && empty("Why it has no id", NO_ID_REASONS[reason][1]);

const noPictures = () =>
  empty("Its pictures are not kept here", "They have expired, or another node took them. The setting ", h("code", "limits.picture_days"), " keeps them longer.");

function transmission(ais) {
  const degrees = (value, positive, negative) => `${Math.abs(value).toFixed(5)}° ${value < 0 ? negative : positive}`;
  const position = `${degrees(ais.latitude, "N", "S")} ${degrees(ais.longitude, "E", "W")}`;
  return dotted(`AIS: ${mmsi(ais.mmsi)}`, ais.name, ais.ship_type, position, ais.speed_kn != null && `${ais.speed_kn} kn`);
}
