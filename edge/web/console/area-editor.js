// Draws a new area, or changes one that was drawn before.

import { get, path, send } from "./api.js";
import { ask, confirmed, form, h, NAME_RULE, notice } from "./dom.js";
import { count } from "./parts.js";
import { drawingSurface } from "./surface.js";

export const KINDS = {
  zones: { name: "Zone", least: 3, most: 256, use: "Events say when a vessel enters and leaves a zone." },
  lines: { name: "Line", least: 2, most: 2, use: "Events say when a vessel crosses a line. They call the arrow's direction left_to_right." },
  masks: { name: "Mask", least: 3, most: 256, use: "Vessels whose waterline is in a mask are ignored." },
  privacy: { name: "Privacy area", least: 3, most: 256, use: "It is black in every picture and clip, and also to the models." },
};

// `onChange` is called whenever the draft looks different.
export function areaEditor(camera, onChange) {
  let original = null; // the area that is being changed
  let points = [];
  const heading = h("h2");
  const help = h("small");
  const kind = h("select", { onchange: () => setPoints(points.slice(0, rules().most)) }, Object.entries(KINDS).map(([value, one]) => h("option", { value }, one.name)));
  const name = h("input", { required: true, autocomplete: "off", ...NAME_RULE });
  const berth = h("input", { type: "checkbox" });
  const withArrow = h("input", { placeholder: "such as inbound", oninput: onChange, ...NAME_RULE });
  const againstArrow = h("input", { placeholder: "such as outbound", ...NAME_RULE });
  const ofZones = [h("label.check", berth, "A berth: keep each vessel's stay")];
  const ofLines = [
    h("label", "Direction with the arrow", withArrow),
    h("label", "Direction against the arrow", againstArrow),
    h("button.repeats", { type: "button", onclick: () => setPoints([...points].reverse()) }, "Turn the arrow round"),
  ];
  const surface = drawingSurface({ add, move, remove });
  const rules = () => KINDS[kind.value];
  const isLine = () => kind.value === "lines";

  function add(point) {
    if (isLine()) setPoints(points.length === 1 ? pointingRight(points[0], point) : points.length ? points : [point]);
    else if (points.length < rules().most) {
      const index = original && points.length >= 3 ? nearestEdge(points, point) + 1 : points.length;
      setPoints([...points.slice(0, index), point, ...points.slice(index)]);
    }
  }

  function move(index, point) {
    setPoints(points.map((one, place) => (place === index ? point : one)));
  }

  function remove(index) {
    setPoints(points.filter((_, place) => place !== index));
  }

  function setPoints(all) {
    points = all;
    surface.show(points);
    for (const one of ofZones) one.hidden = kind.value !== "zones";
    for (const one of ofLines) one.hidden = !isLine();
    help.textContent = `${rules().use} Press the picture to set its ${isLine() ? "two ends" : "corners"}, and drag them to move them.`;
    onChange();
  }

  function draft() {
    const directions = { left_to_right: withArrow.value.trim() || null, right_to_left: againstArrow.value.trim() || null };
    const hasDirections = isLine() && Object.values(directions).some(Boolean);
    return { kind: kind.value, points, berth: kind.value === "zones" && berth.checked, directions: hasDirections ? directions : null };
  }

  // Without an area, it starts a new one.
  function edit(area = null) {
    original = area;
    heading.textContent = area ? `Change ${area.name}` : "Draw an area";
    kind.value = area?.kind ?? kind.value;
    kind.disabled = Boolean(area);
    name.value = area?.name ?? "";
    berth.checked = Boolean(area?.berth);
    withArrow.value = area?.directions?.left_to_right ?? "";
    againstArrow.value = area?.directions?.right_to_left ?? "";
    setPoints(area?.points ?? []);
  }

  async function save() {
    if (points.length < rules().least) throw new Error(`Set at least ${rules().least} points on the picture first.`);
    const given = name.value.trim();
    const stored = (await get(path`cameras/${camera}/areas`)).filter((one) => one.drawn && one.kind === kind.value);
    const previous = stored.find(isOriginal);
    if (original && previous?.version !== original.version) {
      const keepsMine = await resolveClash(original.name, previous);
      if (keepsMine === false) edit();
      if (!keepsMine) return;
    }
    const replace = given !== previous?.name && stored.some((one) => one.name === given);
    const consequence = `There is a ${rules().name.toLowerCase()} of that name already. Its shape will be lost.`;
    if (replace && !(await confirmed(`Replace ${given}?`, consequence, "Replace"))) return;
    await send("PUT", path`cameras/${camera}/${kind.value}/${given}`, { ...draft(), replace, previous_name: previous?.name, previous_version: previous?.version });
    edit();
    notice("Saved. It applies from the next frame.");
    if (kind.value === "privacy") await offerToDeleteEvidence(camera);
  }

  const takeBack = h("button.repeats", { type: "button", onclick: () => remove(points.length - 1) }, "Take back a point");
  const actions = h("div.actions", h("button.primary", "Save"), takeBack);
  const bar = h("div.bar", heading, h("button.quiet", { type: "button", onclick: () => edit() }, "Cancel"));
  const element = form(".card.fields.for-administrator", save, bar, h("label", "Kind", kind), help, h("label", "Name", name), ofZones, ofLines, actions);
  const isOriginal = (area) => area.drawn && area.kind === original?.kind && area.name === original.name;
  const withDraft = (areas) => [...areas.filter((area) => !isOriginal(area)), ...(points.length ? [draft()] : [])];
  return { element, surface, edit, isOriginal, withDraft };
}

// Orders a new line's ends so that "left_to_right" is left to right in the picture, whichever end was set first.
function pointingRight(first, second) {
  const goesUp = second[1] < first[1] || (second[1] === first[1] && second[0] > first[0]);
  return goesUp ? [first, second] : [second, first];
}

// The index of the corner after which this point lengthens the outline least.
function nearestEdge(points, point) {
  const distance = (one, other) => Math.hypot(one[0] - other[0], one[1] - other[1]);
  const detours = points.map((one, index) => {
    const next = points[(index + 1) % points.length];
    return distance(one, point) + distance(point, next) - distance(one, next);
  });
  return detours.indexOf(Math.min(...detours));
}

// Resolves to whether to save after all, or to undefined.
const resolveClash = (name, stillThere) =>
  ask(`Someone has ${stillThere ? "changed" : "renamed or deleted"} ${name} meanwhile`, (close) => [
    h("p", stillThere ? "Saving yours undoes their change." : "Saving yours makes a further area, and what both count is counted twice."),
    h("div.actions", h("button.primary", { onclick: () => close(false) }, "Keep theirs"), h("button", { onclick: () => close(true) }, stillThere ? "Keep mine" : "Save as a new area")),
  ]);

async function offerToDeleteEvidence(camera) {
  if (!(await get(path`passages?camera=${camera}&limit=1`)).length) return;
  const consequence = `The frames and clips that ${camera} has stored so far still show that area. They can be deleted for good, except those that are marked to keep.`;
  if (!(await confirmed("Delete the earlier pictures too?", consequence, "Delete them"))) return;
  const { deleted } = await send("DELETE", path`cameras/${camera}/evidence`);
  notice(`Deleted ${count(deleted, "file")}.`);
}
