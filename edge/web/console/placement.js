// A camera's picture, and how many of the vessels in it can be identified.

import { get, path, poll } from "./api.js";
import { h, refill } from "./dom.js";
import { count, NO_ID_REASONS } from "./parts.js";
import { scene } from "./scene.js";

export async function placement(camera, signal) {
  const check = h("section.card.fields.placement");
  const refresh = async () => refill(check, await get(path`cameras/${camera}/placement`), findings);
  const [view] = await Promise.all([scene(camera, signal), poll(refresh, 1000, signal)]);
  return h("div.columns", h("div.card.camera", view), check);
}

function findings({ vessels, identifiable, width_px: widths, reasons, advice, not_vessels: others, is_good: isGood }) {
  const heading = h("h2", "Placement check");
  if (!vessels) return [heading, h("p", "Waiting for the first vessel."), h("small", "A camera does best when it sees hulls from the side, whole, and large. The check goes on while you do the next steps.")];
  const [narrowest, median, widest] = widths;
  return [
    heading,
    h(isGood ? "p.well" : "p.unwell", h("strong", `${identifiable} of ${count(vessels, "vessel")} could be identified.`)),
    h("p", narrowest === widest ? `Width: ${median} px.` : `Widths: ${narrowest} to ${widest} px, median ${median}.`),
    Object.entries(advice).map(([reason, words]) => h("p", h("strong", `${NO_ID_REASONS[reason]?.[0] ?? "No picture"} (${reasons[reason]}): `), words)),
    others > 0 && h("small", `${count(others, "other thing")} turned out not to be a vessel.`),
    h("small", "From this camera's latest tracks since it was started."),
  ];
}
