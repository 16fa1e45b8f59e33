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
  const history = h("div");
  const inputs = {
    name: h("input", { maxlength: 200, placeholder: known.ais_name }),
    notes: h("textarea", { rows: 3, maxlength: 10000 }),
  };
  const shown = {};
  let saved;
  show(known);

  // Only what was edited is sent, with the value that it replaces, so that a colleague's change is never lost unseen.
  async function save() {
    const edited = Object.keys(inputs).filter((field) => inputs[field].value !== shown[field]);
    if (!edited.length) return notice("There is nothing to save.");
    const now = stored(await get(route));
    const body = {};
    for (const field of edited) {
      const mine = inputs[field].value;
      const clashes = now[field] !== saved[field] && now[field] !== mine;
      body[field] = clashes ? await resolveClash(field, now[field], mine) : mine;
      body[`previous_${field}`] = now[field];
      if (body[field] === undefined) return;
    }
    show(await send("PATCH", route, body));
    notice("Saved.");
    await listCorrections();
  }

  function show(record) {
    heading.textContent = title(record);
    saved = stored(record);
    for (const [field, input] of Object.entries(inputs)) {
      input.value = saved[field];
      shown[field] = input.value; // a browser rewrites the ends of lines
    }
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
      open(await send("POST", `${route}/merge`, { other_vessel_id: other.vessel_id }), "Merged. To take that back, press Undo under Corrections.");
    }
  }

  async function split() {
    const ticked = new Set([...page.querySelectorAll(".tick input:checked")].map((box) => box.value));
    if (!ticked.size) throw new Error("Tick the views or passages that are of another vessel first.");
    const keepIdentity = await ask(`Which side is ${heading.textContent}?`, (close) => [
      h("p", "That side keeps the id, the name, the notes and the watch. The other becomes a new vessel."),
      h("div.actions", h("button", { onclick: () => close(false) }, "The rest"), h("button", { onclick: () => close(true) }, "The ticked ones")),
    ]);
    if (keepIdentity === undefined) return;
    const body = { track_ids: [...ticked], keep_identity: keepIdentity };
    open(await send("POST", `${route}/split`, body), "This is now a vessel of its own.");
  }

  async function untie() {
    if (await confirmed(`Is ${mmsi(known.mmsi)} another vessel's?`, "This one loses it, with the name and the type that came with it.", "Take it away")) {
      open(await send("DELETE", `${route}/mmsi`), "It has no MMSI now.");
    }
  }

  async function forget() {
    if (await confirmed(`Forget ${heading.textContent}?`, "Its pictures and passages are deleted for good.", "Forget")) {
      await send("DELETE", `${route}?former_id_count=${known.former_ids.length}`);
      location.hash = "#/vessels";
      notice("Forgotten.");
    }
  }

  async function undo({ number }) {
    await send("POST", path`corrections/${number}/undo`);
    open(known, "Undone.");
  }

  async function listCorrections() {
    const load = (last, limit) => get(path`corrections?vessel_id=${id}&limit=${limit}` + (last ? path`&before=${last.number}` : ""));
    const row = (one) =>
      h(
        "div.row",
        { tabindex: -1 },
        h("span.words", h("span", one.action, one.name && [" ", h("bdi", one.name)]), one.reason && h("small.typed", one.reason)),
        one.undoable && h("button.quiet", { onclick: () => undo(one) }, "Undo"),
        h("small", when(one.at)),
      );
    const none = h("div.card.rows", empty("No corrections", "What you name, merge or review is listed here."));
    fill(history, await paged("div.card.rows", load, row, none));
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
    h("label", "Name", inputs.name),
    h("label", "Notes", inputs.notes),
    h("div.actions", h("button.primary", "Save")),
    h("small", "Id ", h("code", id)),
  );
  const actions = h(
    "div.actions.for-operator",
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

const stored = (record) => ({ name: record.given_name ?? "", notes: record.notes });

// Resolves to the text to save, or to undefined.
const resolveClash = (field, theirs, mine) =>
  ask(`Someone has changed the ${field} meanwhile`, (close) => [
    h("p.typed", theirs ? h("bdi", theirs) : "(empty)"),
    h(
      "div.actions",
      field === "notes" && theirs && mine && h("button.primary", { onclick: () => close(`${theirs}\n${mine}`) }, "Keep both"),
      h("button", { onclick: () => close(theirs) }, "Keep theirs"),
      h("button", { onclick: () => close(mine) }, "Keep mine"),
    ),
  ]);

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
