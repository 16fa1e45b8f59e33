// The lines that were read on a hull, each with the patch that it was read from.

import { path } from "./api.js";
import { h } from "./dom.js";
import { count, dotted, percent } from "./parts.js";

export const paintedText = (lines) => lines.length > 0 && [h("h2", "Read on the hull"), h("div.painted", lines.map(line))];

function line({ text, score, passages, patch }) {
  const image = patch && h("img", { src: path`api/passages/${patch.track_id}/texts/${patch.position}`, alt: "What it was read from", onerror: ({ target }) => target.remove() });
  const details = dotted(`${percent(score)} sure`, passages && count(passages, "passage"));
  return h("figure.card", image, h("figcaption", h("strong", h("bdi", text)), " ", h("small", details)));
}
