// Marks an id as not a vessel, and lists the cameras' scenery: those marks, and what the cameras have learned.

import { get, path, send } from "./api.js";
import { confirmed, h, notice } from "./dom.js";
import { paged } from "./list.js";
import { empty, title, when } from "./parts.js";
import { losses } from "./vessel-actions.js";
import { go } from "./visit.js";

const KINDS = {
  marked: {
    label: "Not a vessel",
    how: "marked",
    action: "Remove",
    question: "Remove this mark?",
    consequence: "The ids that were withdrawn with it return, and the thing may be enrolled again.",
  },
  fixture: {
    label: "Scenery",
    how: "learned as scenery",
    action: "It is a vessel",
    question: "Is this a vessel?",
    consequence: "Its ids return, and the camera learns no scenery in this place again.",
  },
  caption: {
    label: "Caption",
    how: "learned as a caption",
    action: "It is on a hull",
    question: "Is this text painted on a hull?",
    consequence: "From now on it counts as a vessel's text in this place.",
  },
};

export async function markAsNonVessel(asShown) {
  const route = path`vessels/${asShown.vessel_id}`;
  const vessel = await get(route);
  const consequence = h("p", "Its other ids are withdrawn too. The cameras that saw it will give no id to it, or to what looks the same. Do not use this for a real vessel.");
  if (!(await confirmed(`Is ${title(vessel)} not a vessel?`, [consequence, losses(vessel)], "Not a vessel"))) return;
  await send("POST", `${route}/not-a-vessel?former_id_count=${vessel.former_ids.length}`);
  go("#/vessels");
  notice("It will not be enrolled again. It is listed under Not vessels.");
}

export async function nonVessels() {
  const load = (last, limit) => get(path`non-vessels?limit=${limit}` + (last ? path`&before=${last.number}` : ""));
  const none = empty("Nothing is marked", "Cameras learn their scenery by themselves. If a pier still has an id, open it under Vessels and press Not a vessel.");
  const list = await paged("div.card.rows", load, (thing) => sceneryRow(thing, () => list.refresh()), none);
  return [h("div.bar", h("h1", "Not vessels"), h("a.button", { href: "#/vessels" }, "All vessels")), list];
}

export function sceneryRow(thing, onRemoved) {
  const { how, action, question, consequence } = KINDS[thing.kind];

  async function remove() {
    if (!(await confirmed(question, consequence, action))) return;
    await send("DELETE", path`non-vessels/${thing.number}`);
    await onRemoved();
  }

  const camera = h("a", { href: path`#/camera/${thing.camera}` }, h("bdi", thing.camera));
  return h(
    "div.row",
    h("img.picture", { src: path`api/non-vessels/${thing.number}/picture`, alt: "", loading: "lazy" }),
    h("span.words", h("strong", camera, thing.text && [": ", h("bdi", thing.text)]), h("small", how, " ", when(thing.at))),
    h("button.quiet.for-operator", { onclick: remove }, action),
  );
}

// Its box, in the form of a mask, to draw over the camera's picture.
export function sceneryArea({ kind, box: [left, top, right, bottom] }) {
  return { kind: "masks", name: KINDS[kind].label, points: [[left, top], [right, top], [right, bottom], [left, bottom]] };
}
