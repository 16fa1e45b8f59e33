// Draws masks, zones and lines on a camera's picture, with a pointer or with the keyboard.

import { get, path, send } from "./api.js";
import { fill, form, h, notice } from "./dom.js";
import { dotted, empty } from "./parts.js";
import { mark, outline, scene } from "./scene.js";

const KINDS = {
  zones: { name: "Zone", least: 3, most: 256, use: "Entering and leaving a zone are events." },
  lines: { name: "Line", least: 2, most: 2, use: "Crossing a line is an event. Left and right are as seen from its first end." },
  masks: { name: "Mask", least: 3, most: 256, use: "Vessels whose waterline is in a mask are ignored." },
};
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export async function camera(name, signal) {
  let [kind, points, cursor] = ["zones", [], [0.5, 0.5]];
  const [list, help] = [h("div.card.rows"), h("small")];
  const berth = h("label.option", h("input", { type: "checkbox", name: "berth" }), "A berth: keep each vessel's stay");
  const word = (name, text, placeholder) => h("label", text, h("input", { name, maxlength: 100, placeholder }));
  const words = [word("left_to_right", "Word for left to right", "inbound"), word("right_to_left", "Word for right to left", "outbound")];
  const label = "Drawing surface. The arrow keys move, Enter sets a point, and Backspace takes it back.";
  const surface = h("div.layer.surface", { tabindex: 0, role: "application", "aria-label": label, onclick, onkeydown });

  function redraw() {
    fill(surface, outline(kind, points), points.map((point) => mark("span.corner", point)), mark("span.cursor", cursor));
    berth.hidden = kind !== "zones";
    for (const one of words) one.hidden = kind !== "lines";
    help.textContent = `${KINDS[kind].use} Click or tap its ${kind === "lines" ? "two ends" : "corners"} on the picture.`;
  }

  function set(...more) {
    points = [...points, ...more].slice(-KINDS[kind].most);
    redraw();
  }

  function takeBack() {
    points.pop();
    redraw();
  }

  function onclick(event) {
    const { left, top, width, height } = surface.getBoundingClientRect();
    set((cursor = inPicture([(event.clientX - left) / width, (event.clientY - top) / height])));
  }

  function onkeydown(event) {
    const step = event.shiftKey ? 0.01 : 0.05;
    if (event.key in ARROWS) cursor = inPicture(cursor.map((value, axis) => value + step * ARROWS[event.key][axis]));
    else if (event.key === "Enter" || event.key === " ") set(cursor);
    else if (event.key === "Backspace") takeBack();
    else return;
    event.preventDefault();
    redraw();
  }

  async function save(fields, element) {
    if (points.length < KINDS[kind].least) throw new Error(`Set at least ${KINDS[kind].least} points on the picture first.`);
    const directions = { left_to_right: fields.left_to_right.trim() || null, right_to_left: fields.right_to_left.trim() || null };
    const options = { zones: { berth: Boolean(fields.berth) }, lines: { directions } }[kind];
    await send("PUT", path`cameras/${name}/${kind}/${fields.name.trim()}`, { points, ...options });
    points = [];
    element.elements.name.value = "";
    redraw();
    notice("Saved. It applies from the next frame.");
    await listAreas();
  }

  async function listAreas() {
    const areas = await get(path`cameras/${name}/areas`);
    fill(list, areas.length ? areas.map(row) : empty("No areas yet", "Set some points on the picture, and save them."));
  }

  function row(area) {
    const erase = () => send("DELETE", path`cameras/${name}/${area.kind}/${area.name}`).then(listAreas);
    const button = h("button.quiet", { onclick: erase, "aria-label": `Delete ${area.name}` }, "Delete");
    const words = h("span.words", h("strong", area.name || "Unnamed"), h("small", dotted(area.berth ? "Berth" : KINDS[area.kind].name, ...Object.values(area.directions ?? {}))));
    return h("div.row", words, area.drawn ? button : h("small", "in the settings file"));
  }

  function choose({ target }) {
    kind = target.value;
    set();
  }

  const [view] = await Promise.all([scene(name, signal), listAreas()]);
  view.append(surface);
  redraw();
  const kinds = Object.entries(KINDS).map(([value, one]) => h("option", { value }, one.name));
  const nameRule = { pattern: String.raw`\s*[^.$\/\\+#\s][^\/\\+#]*`, title: String.raw`Without / \ + or #, and not starting with . or $` };
  const editor = form(
    ".card.fields",
    save,
    h("label", "Kind", h("select", { onchange: choose }, kinds)),
    help,
    h("label", "Name", h("input", { name: "name", required: true, maxlength: 100, ...nameRule })),
    berth,
    words,
    h("div.actions", h("button.primary", "Save"), h("button", { type: "button", onclick: takeBack }, "Take back a point")),
  );
  return [h("h1", `Areas of ${name}`), h("div.columns", h("div.card.camera", view), h("div.stack", editor, list))];
}

const inPicture = (point) => point.map((value) => Math.round(1000 * Math.min(Math.max(value, 0), 1)) / 1000);
