// One vessel: what is known of it, and what an operator can do about that.

import { get, path, send } from "./api.js";
import { ask, confirmed, fill, form, h, notice } from "./dom.js";
import { count, dotted, empty, mmsi, paged, passageRow, picture, title, vesselCard, when } from "./parts.js";
import { finder } from "./vessels.js";

const ON_TIMELINE = 200;

export async function vessel(asked) {
  const known = await get(path`vessels/${asked}`);
  const id = known.vessel_id;
  const route = path`vessels/${id}`;
  const passagesAfter = (last, limit) => get(path`passages?vessel_id=${id}&after=${last?.track_id ?? ""}&limit=${limit}`);
  const heading = h("bdi", title(known));
  const watch = h("button", { onclick: toggleWatch }, known.watch_entry ? "Stop watching" : "Watch");
  const history = h("div.card.rows");

  async function save(fields) {
    heading.textContent = title(await send("PATCH", route, fields));
    notice("Saved.");
    await listCorrections();
  }

  async function toggleWatch() {
    const entry = known.watch_entry;
    const answer = await (entry ? send("DELETE", path`watchlist/${entry}`) : send("POST", "watchlist", { kind: "vessel", value: id }));
    known.watch_entry = answer?.number;
    watch.textContent = known.watch_entry ? "Stop watching" : "Watch";
    notice(known.watch_entry ? "Each of its visits will raise an alert." : "It is off the watchlist.");
  }

  async function merge() {
    let choose;
    const card = (other) => vesselCard(other, { onclick: () => choose(other), disabled: other.vessel_id === id });
    const { field, results } = await finder("", card);
    const other = await ask("Which is the same vessel?", (close) => {
      choose = close;
      return [field, results];
    });
    const consequence = other && `${heading.textContent} and ${title(other)} become one vessel, under the older id.`;
    if (other && (await confirmed("Merge them?", consequence, "Merge"))) {
      open(await send("POST", `${route}/merge`, { other_vessel_id: other.vessel_id }), "Merged.");
    }
  }

  async function split() {
    const ticked = new Set([...page.querySelectorAll(".tick input:checked")].map((box) => box.value));
    if (!ticked.size) throw new Error("Tick the views or passages that are of another vessel first.");
    open(await send("POST", `${route}/split`, { track_ids: [...ticked] }), "These are now a vessel of their own.");
  }

  async function untie() {
    if (await confirmed(`Is ${mmsi(known.mmsi)} another vessel's?`, "This one loses it, with the name and the type that came with it.", "Take it away")) {
      open(await send("DELETE", `${route}/mmsi`), "It has no MMSI now.");
    }
  }

  async function forget() {
    if (await confirmed(`Forget ${heading.textContent}?`, "Its pictures and passages are deleted for good.", "Forget")) {
      await send("DELETE", route);
      location.hash = "#/vessels";
      notice("Forgotten.");
    }
  }

  async function listCorrections() {
    const all = await get(path`corrections?vessel_id=${id}&limit=10`);
    const row = (one) => h("div.row", h("span.words", h("span", one.action, one.name && [" ", h("bdi", one.name)])), h("small", when(one.at)));
    fill(history, all.length ? all.map(row) : empty("No corrections", "What you name, merge or review is listed here."));
  }

  const row = (one) => h("div.ticked-row", { tabindex: -1 }, tick(one.track_id, "passage"), passageRow(one, one.camera));
  const none = empty("No passages yet", "They appear when a camera recognises it.");
  const [passages, latest] = await Promise.all([
    paged("div.card.rows", passagesAfter, row, none),
    passagesAfter(null, ON_TIMELINE),
    listCorrections(),
  ]);
  const facts = [known.mmsi && mmsi(known.mmsi), known.ship_type, known.given_name && known.ais_name && `sends the name ${known.ais_name}`];
  const details = form(
    ".card.fields",
    save,
    h("label", "Name", h("input", { name: "name", value: known.given_name, maxlength: 200, placeholder: known.ais_name })),
    h("label", "Notes", h("textarea", { name: "notes", rows: 3, maxlength: 10000 }, known.notes)),
    h("div.actions", h("button.primary", "Save")),
    h("small", "Id ", h("code", id)),
  );
  const actions = h(
    "div.actions",
    watch,
    h("button", { onclick: merge }, "Merge with…"),
    h("button", { onclick: split }, "Split off ticked"),
    known.mmsi && h("button", { onclick: untie }, "Wrong MMSI"),
    h("button.danger", { onclick: forget }, "Forget"),
  );
  const page = h(
    "div",
    h("div.bar", h("h1", heading), actions),
    h("p.facts", dotted(...facts, count(known.sightings, "passage"), ["enrolled ", when(known.enrolled_at)])),
    h(
      "div.columns",
      h("div.stack", h("h2", "Views"), h("div.tiles", known.views.map(view)), h("h2", "Passages"), latest[1] && timeline(latest), passages),
      h("div.stack", h("h2", "Details"), details, h("h2", "Corrections"), history),
    ),
  );
  return page;
}

function open({ vessel_id: id }, news) {
  const hash = path`#/vessel/${id}`;
  if (location.hash === hash) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = hash;
  notice(news);
}

const tick = (value, what) => h("label.tick", h("input", { type: "checkbox", value, "aria-label": `This ${what} is of another vessel` }));

const view = (one) =>
  h(
    "div.card.tile",
    picture(one.track_id, { view: true, alt: "A view of the vessel" }),
    h("div.ticked-row", tick(one.track_id, "view"), h("small", one.camera ? dotted(one.camera, when(one.first_at)) : "No passage")),
  );

// A lane for each camera, and a dot for each passage.
function timeline(passages) {
  const moments = passages.map((one) => one.first_at).sort();
  const [first, last] = [moments[0], moments.at(-1)];
  const place = (at) => `${(100 * (Date.parse(at) - Date.parse(first))) / (Date.parse(last) - Date.parse(first) || 1)}%`;
  const dot = (one) => h("span", { style: { left: place(one.first_at) }, title: when(one.first_at).textContent });
  const lane = (camera) => [h("small", camera), h("div.lane", passages.filter((one) => one.camera === camera).map(dot))];
  const cameras = [...new Set(passages.map((one) => one.camera))].sort();
  return h("div.card.timeline", { "aria-hidden": "true" }, cameras.map(lane), h("small.axis", when(first), when(last)));
}
