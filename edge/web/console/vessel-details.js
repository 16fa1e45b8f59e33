// The form for a vessel's name, particulars and notes.

import { get, path, send } from "./api.js";
import { ask, confirmed, form, h, notice, refill } from "./dom.js";
import { keepDraft } from "./drafts.js";
import { percent, vesselCard } from "./parts.js";
import { daemon } from "./status.js";
import { go } from "./visit.js";

const PARTICULARS = { registration: "Registration", mmsi: "MMSI", ship_type: "Type", length_m: "Length in metres" };

const stored = (record) => ({
  name: record.given_name ?? "",
  registration: record.given_registration ?? "",
  mmsi: record.mmsi ? String(record.mmsi).padStart(9, "0") : "",
  ship_type: record.given_type ?? "",
  length_m: String(record.given_length_m ?? ""),
  notes: record.notes,
});

// The form has a method `follow`, which takes a newer record and shows it in the fields that are not being edited.
export function vesselDetails(vessel) {
  const route = path`vessels/${vessel.vessel_id}`;
  const readonly = daemon.status.user.role === "viewer";
  const guess = vessel.guessed_type && `${vessel.guessed_type}? (${percent(vessel.type_probability)})`;
  const inputs = {
    name: h("input", { maxlength: 200, placeholder: vessel.ais_name ?? vessel.read_name, readonly }),
    // An empty field shows what the register takes from the fleet list or from AIS.
    ...Object.fromEntries(Object.keys(PARTICULARS).map((field) => [field, h("input", { maxlength: 200, placeholder: vessel.particulars[field] ?? (field === "ship_type" && guess), readonly })])),
    notes: h("textarea", { rows: 3, maxlength: 10000, readonly }),
  };
  const saved = {};
  const shown = {};
  const isEdited = (field) => inputs[field].value !== shown[field];

  const twins = h("small.failure");

  function show(record, fields) {
    const twin = (id) => [" ", h("a", { href: path`#/vessel/${id}` }, `Vessel ${id.slice(0, 8)}`)];
    refill(twins, record.same_registration, (ids) => ids.length > 0 && ["This registration is also that of", ids.map(twin), "."]);
    for (const field of fields) {
      saved[field] = stored(record)[field];
      inputs[field].value = saved[field];
      shown[field] = inputs[field].value; // a browser rewrites the ends of lines
    }
  }

  // Only what was edited is sent, with the value that it replaces, so that a colleague's change is never lost unseen.
  async function save() {
    const edited = Object.keys(inputs).filter(isEdited);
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
    if (body.registration && !(await mayShareRegistration(vessel, body.registration))) return;
    show(await send("PATCH", route, body), Object.keys(inputs));
    notice("Saved.");
  }

  const follow = (record) => show(record, Object.keys(inputs).filter((field) => !isEdited(field) && stored(record)[field] !== saved[field]));

  // With the value that it was typed over, so that a colleague's change in between is still noticed.
  function draft() {
    const edited = Object.keys(inputs).filter(isEdited);
    return edited.length ? edited.map((field) => [field, inputs[field].value, saved[field]]) : null;
  }

  show(vessel, Object.keys(inputs));
  const back = h("button.quiet", { onclick: () => go(path`#/vessel/${vessel.vessel_id}`) }, "Go back");
  for (const [field, typed, before] of keepDraft(vessel.vessel_id, draft, back) ?? []) {
    inputs[field].value = typed;
    saved[field] = before;
  }
  const element = form(
    ".card.fields",
    save,
    h("label", "Name", inputs.name),
    h("div.particulars", Object.entries(PARTICULARS).map(([field, label]) => h("label", label, inputs[field]))),
    twins,
    h("label", "Notes", inputs.notes),
    h("div.actions.for-operator", h("button.primary", "Save")),
    h("small", "Id ", h("code", vessel.vessel_id)),
  );
  return Object.assign(element, { follow });
}

async function mayShareRegistration(vessel, registration) {
  const others = (await get(path`vessels?registration=${registration}`)).filter((one) => one.vessel_id !== vessel.vessel_id);
  const warning = [h("p", "If they are one vessel, merge them instead. Otherwise one of the two has a wrong registration."), h("div.tiles.spaced", others.map((one) => vesselCard(one)))];
  return !others.length || confirmed(`Another vessel has the registration ${registration}`, warning, "Save anyway");
}

// Resolves to the text to save, or to undefined.
const resolveClash = (field, theirs, mine) =>
  ask(`Someone has changed the ${PARTICULARS[field] ?? field} meanwhile`, (close) => [
    h("p.typed", theirs ? h("bdi", theirs) : "(empty)"),
    h(
      "div.actions",
      field === "notes" && theirs && mine && h("button.primary", { onclick: () => close(`${theirs}\n${mine}`) }, "Keep both"),
      h("button", { onclick: () => close(theirs) }, "Keep theirs"),
      h("button", { onclick: () => close(mine) }, "Keep mine"),
    ),
  ]);
