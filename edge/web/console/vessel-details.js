// The form for a vessel's name, particulars and notes.

import { get, path, send } from "./api.js";
import { ask, form, h, notice } from "./dom.js";
import { percent } from "./parts.js";
import { daemon } from "./status.js";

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

  function show(record, fields) {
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
    show(await send("PATCH", route, body), Object.keys(inputs));
    notice("Saved.");
  }

  const follow = (record) => show(record, Object.keys(inputs).filter((field) => !isEdited(field) && stored(record)[field] !== saved[field]));

  show(vessel, Object.keys(inputs));
  const element = form(
    ".card.fields",
    save,
    h("label", "Name", inputs.name),
    h("div.particulars", Object.entries(PARTICULARS).map(([field, label]) => h("label", label, inputs[field]))),
    h("label", "Notes", inputs.notes),
    h("div.actions.for-operator", h("button.primary", "Save")),
    h("small", "Id ", h("code", vessel.vessel_id)),
  );
  return Object.assign(element, { follow });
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
