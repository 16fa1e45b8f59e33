// The gallery, searched by words or by a photograph.

import { get, path, send } from "./api.js";
import { filePicker, fill, h } from "./dom.js";
import { finder } from "./finder.js";
import { empty, percent, POSSIBLE, title, vesselCard } from "./parts.js";
import { go, replaceAddress } from "./visit.js";

const MAX_PHOTOGRAPHS = 10;
const ORDERS = { seen: "Last seen", passages: "Most passages", name: "By name", type: "By type", enrolled: "Oldest" };
const view = { order: "seen", type: "" }; // kept while the console is open
const photographs = new Map(); // by the key in the address: the file, and the answer once it has come

export async function vessels(words) {
  const [{ field, results }, types] = await Promise.all([finder(words, vesselCard, (typed) => replaceAddress(path`#/vessels/${typed}`), view), get("types")]);
  function select(label, name, choices) {
    const onchange = ({ target }) => {
      view[name] = target.value;
      go();
    };
    return h("label", label, h("select", { onchange }, choices.map(([value, text]) => h("option", { value, selected: value === view[name] }, text))));
  }
  const typeChoices = [["", "All"], ...types.map((one) => [one.type, `${one.type} (${(one.known + one.guessed).toLocaleString("en")})`])];
  return [
    h("div.bar", h("h1", "Vessels"), field, photographPicker("Find by photograph"), h("a.button", { href: "#/non-vessels" }, "Not vessels")),
    h("div.filters", select("Order", "order", Object.entries(ORDERS)), (types.length > 0 || view.type) && select("Type", "type", typeChoices)),
    results,
  ];
}

// Each photograph gets an address of its own, so that Back returns to its results.
function photographPicker(label) {
  return filePicker(label, "image/*,.heic,.heif", async (file) => {
    const key = Date.now().toString(36);
    photographs.set(key, { file });
    if (photographs.size > MAX_PHOTOGRAPHS) photographs.delete(photographs.keys().next().value);
    go(`#/photograph/${key}`);
  });
}

export async function photograph(key) {
  const search = photographs.get(key);
  const bar = h("div.bar", h("h1", "Search by photograph"), h("a.button", { href: "#/vessels" }, "All vessels"), photographPicker("Another photograph"));
  if (!search) return [bar, empty("This photograph is no longer here", "It is not stored, so a reload loses it. Choose it again.")];
  if (search.answer && (await isCurrent(search.answer))) return [bar, outcome(search)];
  const result = h("div", empty("Comparing…", h("bdi", search.file.name)));
  send("POST", "identify", search.file).then(
    (answer) => fill(result, outcome(Object.assign(search, { answer }))),
    (error) => fill(result, empty("This photograph cannot be searched for", error.message)),
  );
  return [bar, result];
}

// A vessel may have been renamed, merged or forgotten since.
async function isCurrent({ candidates }) {
  const now = await Promise.all(candidates.map((one) => get(path`vessels/${one.vessel_id}`).catch(() => null)));
  return candidates.every((one, index) => ["vessel_id", "name", "registration", "mmsi"].every((field) => one[field] === now[index]?.[field]));
}

function outcome({ file, answer: { verdict, picture, candidates } }) {
  const isFound = verdict === "matched" || verdict === "uncertain";
  const possible = candidates.filter((one) => isFound && one.probability >= POSSIBLE);
  const unlikely = verdict === "no_vessel" ? [] : candidates.slice(possible.length);
  const [best] = possible;
  const [heading, explanation] = {
    matched: [["Match: ", best && h("bdi", title(best))], best && `The models give it ${percent(best.probability)}. Check the pictures yourself.`],
    uncertain: ["No sure match", "It may be a vessel below, or one that is not known."],
    no_match: ["No match", "No known vessel is likely. A photograph from another side than the cameras see may be missed."],
    no_vessel: ["No match: no vessel was found in this photograph", "If there is one, cut it out and try again."],
  }[verdict];
  const image = h("img.picture", { src: `data:image/jpeg;base64,${picture}`, alt: "Your photograph" });
  const tiles = (some) => h("div.tiles", some.map((one) => vesselCard(one)));
  return h(
    "div.stack",
    h("div.pair", h("figure.card.side", image, h("figcaption", h("small", h("bdi", file.name)))), h("div.stack.verdict", h("h2", heading), h("p", explanation), tiles(possible))),
    unlikely.length > 0 && h("details", h("summary", "Show the less likely vessels"), tiles(unlikely)),
  );
}
