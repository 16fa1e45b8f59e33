// A camera's picture, with its vessels and its areas over it.

import { get, path, poll } from "./api.js";
import { h, refill } from "./dom.js";
import { title } from "./parts.js";

const share = (value) => `${100 * value}%`;

export const outline = (kind, points) =>
  h("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" }, h(`${kind === "lines" ? "polyline" : "polygon"}.${kind}`, { points: points.join(" ") }));

export const mark = (selector, [x, y], ...content) => h(selector, { style: { left: share(x), top: share(y) } }, content);

export async function scene(camera, signal) {
  const image = h("img", { alt: `The view of ${camera}`, hidden: true });
  const waiting = h("p.waiting", "No picture yet. Check this camera with hullprint doctor.");
  const [areas, boxes] = [h("div.layer"), h("div.layer.boxes")];

  async function refresh() {
    const now = await get(path`cameras/${camera}`);
    if (now.picture) {
      image.src = `data:image/jpeg;base64,${now.picture}`;
      image.hidden = false;
      waiting.remove();
    }
    refill(areas, now.areas, (all) => all.map(area));
    refill(boxes, now.tracks, (all) => all.map(box));
  }

  await poll(refresh, 500, signal);
  return h("div.scene", image, image.hidden && waiting, areas, boxes);
}

function area({ kind, name, points }) {
  const topmost = points.reduce((one, other) => (one[0] + one[1] <= other[0] + other[1] ? one : other));
  return [outline(kind, points), name && mark("span.area-name", topmost, name)];
}

function box(track) {
  const [left, top, right, bottom] = track.box;
  const style = { left: share(left), top: share(top), width: share(right - left), height: share(bottom - top) };
  const href = track.vessel_id && path`#/vessel/${track.vessel_id}`;
  const state = { new: "new", uncertain: "uncertain" }[track.verdict];
  const words = track.vessel_id || track.name ? [title(track), state] : [state ?? "looking…"];
  const label = h(`span${left > 0.6 ? ".at-right" : ""}`, [...words, track.alerts.length && "alert"].filter(Boolean).join(" · "));
  return h(`a.box.${track.alerts.length ? "alert" : (track.verdict ?? "undecided")}`, { href, style }, label);
}
