// The lines that were read on a hull, each with the patch that it was read from. An operator can correct them.

import { path, send } from "./api.js";
import { offerUndo } from "./corrections.js";
import { ask, form, h } from "./dom.js";
import { count, dotted, percent } from "./parts.js";

const route = (place) => path`passages/${place.track_id}/texts/${place.position}`;
const patchPicture = ({ patch }) => patch && h("img.patch", { src: `api/${route(patch)}`, alt: "What it was read from", onerror: ({ target }) => target.remove() });

export const paintedText = (lines) => lines.length > 0 && [h("h2", "Read on the hull"), h("div.painted", lines.map(figure))];

function figure(line) {
  const text = line.text || "No text";
  const details = dotted(line.is_corrected ? "corrected" : `${percent(line.score)} sure`, line.passages && count(line.passages, "passage"));
  const button = line.read_on && h("button.quiet.for-operator", { onclick: () => correct(line), "aria-label": `Correct ${text}` }, "Correct");
  return h("figure.card", patchPicture(line), h("figcaption", h("strong", h("bdi", text)), h("small", details), button));
}

async function correct(line) {
  const text = await ask("What is painted here?", (close) =>
    form(
      ".stack",
      (typed) => close(typed.text),
      patchPicture(line),
      h("label", "Text", h("input", { name: "text", value: line.text, maxlength: 200, required: true, autofocus: true })),
      h("p", "This counts for all passages of its vessel. If the hull is misread in the same way again, the vessel is still recognised."),
      h("div.actions", h("button.primary", "Save"), h("button", { type: "button", onclick: () => close("") }, "It is no text")),
    ),
  );
  if (text !== undefined) offerUndo("Corrected.", await send("PUT", route(line.read_on), { text }));
}
