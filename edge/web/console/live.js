// What is happening now.

import { get, path, poll } from "./api.js";
import { h, refill } from "./dom.js";
import { count, empty, passageRow } from "./parts.js";
import { scene } from "./scene.js";

export async function live(_, signal) {
  const [figures, passages] = [h("dl.figures"), h("div.card.rows")];
  const states = new Map(Object.keys((await get("status")).cameras).map((name) => [name, h("span")]));

  async function refresh() {
    const [status, latest] = await Promise.all([get("status"), get("passages?limit=8")]);
    refill(figures, statusFigures(status), (all) => all.map(figure));
    for (const [name, element] of states) {
      refill(element, status.cameras[name].status, (state) => h(`span.chip.${state}`, state));
    }
    const advice = "Each vessel that a camera identifies appears here. Let one pass.";
    refill(passages, latest, (all) => (all.length ? all.map((one) => passageRow(one)) : empty("No passages yet", advice)));
  }

  async function camera([name, state]) {
    const draw = h("a", { href: path`#/camera/${name}`, "aria-label": `Areas of ${name}` }, "Areas");
    return h("section.card.camera", h("div.bar", h("h2", name), state, draw), await scene(name, signal));
  }

  const [cameras] = await Promise.all([Promise.all([...states].map(camera)), poll(refresh, 1500, signal)]);
  return [
    h("h1.unseen", "Live"),
    figures,
    h("div.columns", h("div.cameras", cameras), h("section", h("h2", "Latest passages"), passages)),
  ];
}

// Each is a name, a value, a detail, and whether it is well.
function statusFigures(status) {
  const { ais, cameras, broker_connected: broker, gallery_connected: shared } = status;
  const states = Object.values(cameras).map((one) => one.status);
  const online = states.filter((state) => state === "online").length;
  const load = !status.deciding ? "Stopped" : status.overloaded ? "Dropping frames" : "Keeping up";
  const precision = ais?.matches_checked ? `${(100 * ais.match_precision).toFixed(1)}%` : "Not known yet";
  return [
    ["Cameras", `${online} of ${states.length} online`, count(status.vessels, "known vessel"), !states.includes("offline")],
    ["Broker", broker ? "Connected" : "Not connected", `${count(status.waiting_events, "event")} waiting`, broker],
    ["Load", load, `${status.backend}, ${(status.free_mb / 1000).toFixed(1)} GB free`, load === "Keeping up"],
    shared != null && ["Shared gallery", shared ? "Connected" : "Cut off", shared ? "in step" : "deciding alone", shared],
    ais && ["AIS", ais.alive ? "Receiving" : "Silent", count(ais.messages, "message"), ais.alive],
    ais && ["Match precision", precision, `${count(ais.matches_checked, "match", "matches")} checked by AIS`, null],
  ].filter(Boolean);
}

const figure = ([name, value, detail, well]) =>
  h(`div.card${{ true: ".well", false: ".unwell" }[well] ?? ""}`, h("dt", name), h("dd", h("strong", value), h("small", detail)));
