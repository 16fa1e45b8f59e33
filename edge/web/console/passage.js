// Why a passage got its verdict.

import { get, path } from "./api.js";
import { h } from "./dom.js";
import { footage } from "./footage.js";
import { dotted, empty, legend, mmsi, percent, picture, side, title, verdict, vesselLink, when } from "./parts.js";

export async function passage(trackId) {
  const passed = await get(path`passages/${trackId}`);
  const crossings = passed.crossings.map((one) => `crossed ${one.line} ${one.direction_name ?? `from ${one.direction.replaceAll("_", " ")}`}`);
  const facts = [passed.camera, when(passed.first_at), ...passed.zones.map((zone) => `in ${zone}`), ...crossings];
  return [
    h("div.bar", h("h1", "Passage of ", passed.vessel_id ? vesselLink(passed) : "an unidentified vessel"), verdict(passed.verdict)),
    h("p.facts", dotted(...facts, passed.confirmed && "confirmed by an operator")),
    passed.ais && h("p.facts", transmission(passed.ais)),
    await footage(trackId),
    passed.seen ? evidence(passed) : empty("Its pictures are not kept here", "They have expired, or another node took them. The setting ", h("code", "limits.picture_days"), " keeps them longer."),
  ];
}

function evidence(passed) {
  const [best, ...others] = passed.candidates;
  const own = side(picture(passed.track_id, { alt: "This passage" }), passed.seen, h("strong", "This passage"), h("small", dotted(passed.camera, when(passed.first_at))));
  const likeness = (one) =>
    side(picture(one.track_id, { view: true, alt: title(one) }), one.seen, h("strong", vesselLink(one)), h("small", `${percent(one.probability)} likely`));
  return [
    h("h2", passed.verdict === "matched" ? "Why it was matched" : "The likeliest known vessel"),
    h("div.pair", own, best ? likeness(best) : empty("Nothing to compare with", "No other vessel was known then.")),
    legend(),
    others.length > 0 && [h("h2", "Runners-up"), h("div.tiles", others.map(likeness))],
  ];
}

function transmission(ais) {
  const degrees = (value, positive, negative) => `${Math.abs(value).toFixed(5)}° ${value < 0 ? negative : positive}`;
  const position = `${degrees(ais.latitude, "N", "S")} ${degrees(ais.longitude, "E", "W")}`;
  return dotted(`AIS: ${mmsi(ais.mmsi)}`, ais.name, ais.ship_type, position, ais.speed_kn != null && `${ais.speed_kn} kn`);
}
