// Doubtful decisions, a pair at a time, each settled by one key.

import { get, path, send } from "./api.js";
import { fill, h, notice, reporting } from "./dom.js";
import { count, dotted, empty, legend, percent, picture, side, title, vesselLink, when } from "./parts.js";

export async function review(_, signal) {
  const stage = h("div");
  const answered = []; // the corrections that can be undone, each with its pair's number
  let [pair, busy] = [null, false];

  const actions = [
    ["y", "Same vessel", () => answer(true)],
    ["n", "Different", () => answer(false)],
    ["s", "Skip", () => showFrom(pair.number - 1)],
    ["u", "Undo", undo],
  ];
  const buttons = new Map(actions.map(([key, name, action]) => [key, button(key, name, action)]));

  function button(key, name, action) {
    // A key that is pressed before the next pair is up must not answer for it.
    const onclick = async () => {
      if (busy) return;
      busy = true;
      await reporting(action)();
      busy = false;
    };
    return h(key === "y" ? "button.primary" : "button", { onclick, "aria-keyshortcuts": key }, name, h("kbd", key.toUpperCase()));
  }

  async function answer(same) {
    const { number, passage, candidate } = pair;
    try {
      const { correction } = await send("POST", path`review/${passage.track_id}`, { vessel_id: candidate.vessel_id, same });
      answered.push({ correction, number });
      notice(`${same ? "It is" : "It is not"} ${title(candidate)}. Press U to undo.`);
    } finally {
      await showFrom(number);
    }
  }

  async function undo() {
    const { correction, number } = answered.pop();
    await send("POST", path`corrections/${correction}/undo`).finally(() => showFrom(number));
    notice("Undone.");
  }

  // The pair with this number or the next older; after the oldest, the latest again.
  async function showFrom(number) {
    [pair] = number ? await get(path`review?limit=1&before=${number + 1}`) : [];
    if (!pair) [pair] = await get("review?limit=1");
    fill(stage, pair ? question(pair) : done());
    await Promise.all([...stage.querySelectorAll("img")].map(loaded));
    for (const [key, one] of buttons) one.disabled = key === "u" ? !answered.length : !pair;
    dispatchEvent(new Event("changed"));
  }

  function onKey(event) {
    if (!(event.repeat || event.ctrlKey || event.metaKey || event.altKey)) buttons.get(event.key.toLowerCase())?.click();
  }

  await showFrom();
  addEventListener("keydown", onKey, { signal });
  return [h("h1", "Review"), stage, h("div.actions.answers", [...buttons.values()])];
}

function loaded(image) {
  image.loading = "eager";
  return image.decode().catch(() => {});
}

function question({ passage, candidate }) {
  const own = [h("strong", "This passage"), h("small", dotted(passage.camera, when(passage.first_at)))];
  const known = [h("strong", vesselLink(candidate)), h("small", count(candidate.sightings, "passage"))];
  return [
    h("p.facts", `Are these one vessel? The models give it ${percent(candidate.probability)}.`),
    h(
      "div.pair",
      side(picture(passage.track_id, { alt: "This passage" }), passage.seen, own),
      side(picture(candidate.track_id, { view: true, alt: title(candidate) }), candidate.seen, known),
    ),
    legend(),
  ];
}

const done = () =>
  empty("Nothing to review", "Doubtful matches appear here as vessels pass. Your answers teach the next model: run ", h("code", "python -m trainer retrain"), " on a backup of the gallery.");
