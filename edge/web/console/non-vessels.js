// Marks an id as not a vessel, and lists those marks.

import { get, path, send } from "./api.js";
import { confirmed, h, notice } from "./dom.js";
import { paged } from "./list.js";
import { empty, title, when } from "./parts.js";
import { losses } from "./vessel-actions.js";
import { go } from "./visit.js";

export async function markAsNonVessel(asShown) {
  const route = path`vessels/${asShown.vessel_id}`;
  const vessel = await get(route);
  const consequence = h("p", "The cameras that saw it will give no id to it, or to what looks the same. Do not use this for a real vessel.");
  if (!(await confirmed(`Is ${title(vessel)} not a vessel?`, [consequence, losses(vessel)], "Not a vessel"))) return;
  await send("POST", `${route}/not-a-vessel?former_id_count=${vessel.former_ids.length}`);
  go("#/vessels");
  notice("It will not be enrolled again. It is listed under Not vessels.");
}

export async function nonVessels() {
  const load = (last, limit) => get(path`non-vessels?limit=${limit}` + (last ? path`&before=${last.number}` : ""));
  const none = empty("Nothing is marked", "If a pier or a building gets an id, open it under Vessels and press Not a vessel.");
  const list = await paged("div.card.rows", load, row, none);

  function row(mark) {
    return h(
      "div.row",
      h("img.picture", { src: path`api/non-vessels/${mark.number}/picture`, alt: "", loading: "lazy" }),
      h("span.words", h("strong", h("bdi", mark.camera)), h("small", "marked ", when(mark.at))),
      h("button.quiet.for-operator", { onclick: () => remove(mark) }, "Remove"),
    );
  }

  async function remove(mark) {
    if (!(await confirmed("Remove this mark?", "The thing may then be enrolled again, under a new id.", "Remove"))) return;
    await send("DELETE", path`non-vessels/${mark.number}`);
    await list.refresh();
  }

  return [h("div.bar", h("h1", "Not vessels"), h("a.button", { href: "#/vessels" }, "All vessels")), list];
}
