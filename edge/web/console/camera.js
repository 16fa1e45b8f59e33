// A camera's areas, and its scenery.

import { get, path, poll, send } from "./api.js";
import { KINDS, areaEditor } from "./area-editor.js";
import { confirmed, h, noticeWithUndo, refill } from "./dom.js";
import { sceneryArea, sceneryRow } from "./non-vessels.js";
import { dotted, empty } from "./parts.js";
import { scene } from "./scene.js";
import { restoreWatch } from "./watch.js";

export const camera = async (name, signal) => [h("h1", `Areas of ${name}`), await areasOf(name, signal)];

export async function areasOf(name, signal) {
  const list = h("div.card.rows");
  const sceneryList = h("div.card.rows");
  let scenery = [];
  const editor = areaEditor(name, () => view.drawAreas());

  async function listAreas() {
    const none = () => empty("No areas yet", "An administrator sets some points on the picture, and saves them.");
    refill(list, await get(path`cameras/${name}/areas`), (areas) => (areas.length ? areas.map(row) : none()));
  }

  async function listScenery() {
    scenery = await get(path`non-vessels?camera=${name}`);
    const none = () => empty("No scenery yet", "Fixtures and captions that the camera has learned are listed here.");
    refill(sceneryList, scenery, (all) => (all.length ? all.map((one) => sceneryRow(one, listScenery)) : none()));
  }

  function row(area) {
    const directions = Object.values(area.directions ?? {}).filter(Boolean).join(" / ");
    const words = h("span.words", h("strong", area.name || "Unnamed"), h("small", dotted(area.berth ? "Berth" : KINDS[area.kind].name, directions)));
    const action = (text, onclick) => h("button.quiet.for-administrator", { onclick, "aria-label": `${text} ${area.name}` }, text);
    return h("div.row", words, area.drawn ? [action("Edit", () => edit(area)), action("Delete", () => erase(area))] : h("small", "in the settings file"));
  }

  function edit(area) {
    editor.edit(area);
    editor.surface.focus();
  }

  async function erase(area) {
    const route = path`cameras/${name}/${area.kind}/${area.name}`;
    const key = `${name}/${area.name}`;
    const rows = area.kind === "zones" ? await get(path`watchlist/rows?limit=1000&q=${key.slice(0, 200)}`) : [];
    const watch = rows.find((one) => one.kind === "zone" && one.key === key);
    const consequence = [
      h("p", "It no longer applies from the next frame. Earlier passages and alerts stay."),
      watch && h("p", h("strong", "It is on the watchlist."), " That entry is deleted too, so unknown vessels there raise no more alerts."),
    ];
    if (!(await confirmed(`Delete the ${KINDS[area.kind].name.toLowerCase()} ${area.name}?`, consequence, "Delete"))) return;
    await send("DELETE", route);
    if (editor.isOriginal(area)) editor.edit();
    noticeWithUndo(`Deleted ${area.name}.`, async () => {
      await send("PUT", route, { ...area, replace: false });
      if (watch) await restoreWatch(watch);
    });
  }

  const shapes = (areas) => [...scenery.map(sceneryArea), ...editor.withDraft(areas)];
  const [view] = await Promise.all([scene(name, signal, shapes), poll(listAreas, 3000, signal), poll(listScenery, 10000, signal)]);
  view.append(editor.surface);
  editor.edit();
  addEventListener("changed", () => listAreas().catch(() => {}), { signal });
  return h("div.columns", h("div.card.camera.drawing", view), h("div.stack", editor.element, list, sceneryList));
}
