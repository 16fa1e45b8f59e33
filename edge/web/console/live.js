// What is happening now.

import { get, path, poll } from "./api.js";
import { fill, h, refill } from "./dom.js";
import { count, empty, passageRow } from "./parts.js";
import { scene } from "./scene.js";
import { daemon, watchStatus } from "./status.js";

export async function live(_, signal) {
  const figures = h("dl.figures");
  const cameras = h("div.cameras");
  const passages = h("div.card.rows");
  const cards = new Map();
  const noCameras = empty("No cameras", "An administrator adds them under ", h("a", { href: "#/settings/cameras" }, "Settings"), ".");
  cameras.append(noCameras);

  function showStatus({ status, failure }) {
    if (!status) return;
    const unknown = ([name]) => [name, "Unknown", "no connection", null];
    refill(figures, failure ? statusFigures(status).map(unknown) : statusFigures(status), (all) => all.map(figure));
    noCameras.hidden = Object.keys(status.cameras).length > 0;
    for (const [name, card] of cards) {
      if (name in status.cameras) continue;
      card.close();
      cards.delete(name);
    }
    for (const [name, camera] of Object.entries(status.cameras)) {
      if (!cards.has(name)) cards.set(name, cameraCard(name, cameras, signal));
      cards.get(name).show(failure ? "unknown" : camera.status);
    }
  }

  async function listPassages() {
    const advice = "Each vessel that a camera identifies appears here. Let one pass.";
    refill(passages, await get("passages?limit=8"), (all) => (all.length ? all.map((one) => passageRow(one)) : empty("No passages yet", advice)));
  }

  watchStatus(showStatus, signal);
  await Promise.all([poll(listPassages, 1500, signal), ...[...cards.values()].map((card) => card.loading)]);
  return [h("h1.unseen", "Live"), figures, h("div.columns", cameras, h("section", h("h2", "Latest passages"), passages))];
}

function cameraCard(name, parent, pageSignal) {
  const closing = new AbortController();
  const state = h("span");
  const view = h("div");
  const areas = h("a", { href: path`#/camera/${name}`, "aria-label": `Areas of ${name}` }, "Areas");
  const element = parent.appendChild(h("section.card.camera", h("div.bar", h("h2", name), state, areas), view));
  pageSignal.addEventListener("abort", () => closing.abort());
  const card = {
    loading: null, // if its scene fails to load, the next status tries again
    show(status) {
      refill(state, status, () => h(`span.chip.${status}`, status));
      if (daemon.failure) return;
      card.loading ??= scene(name, closing.signal).then(
        (loaded) => fill(view, loaded),
        () => (card.loading = null),
      );
    },
    close() {
      closing.abort();
      element.remove();
    },
  };
  return card;
}

// Each is a name, a value, a detail, and whether it is well.
function statusFigures(status) {
  const { ais, appearance, cameras, evidence, broker_connected: broker, gallery_connected: shared } = status;
  const states = Object.values(cameras).map((one) => one.status);
  const online = states.filter((state) => state === "online").length;
  const load = !status.deciding ? "Stopped" : status.overloaded ? "Dropping frames" : "Keeping up";
  return [
    ["Cameras", `${online} of ${states.length} online`, count(status.vessels, "known vessel"), !states.includes("offline")],
    ["Broker", broker ? "Connected" : "Not connected", `${count(status.waiting_events, "event")} waiting`, broker],
    ["Load", load, `${status.backend}, ${(status.free_mb / 1000).toFixed(1)} GB free`, load === "Keeping up"],
    evidence?.frame_days != null && evidenceFigure(evidence),
    shared != null && ["Shared gallery", shared ? "Connected" : "Cut off", shared ? "in step" : "deciding alone", shared],
    ais && ["AIS", ais.alive ? "Receiving" : "Silent", count(ais.messages, "message"), ais.alive],
    appearance?.returns + appearance?.wrong > 0 && appearanceFigure(appearance),
  ].filter(Boolean);
}

// A vessel's first passage can be matched wrongly too, so the wrong matches are not a part of the returns.
function appearanceFigure({ returns, recognised, wrong, recall, adapted }) {
  const range = recall ? `${recall.map((share) => Math.round(100 * share)).join(" to ")}% recognised` : "No returns yet";
  const sentences = [
    recall && `Of ${count(returns, "return")} that a name or AIS confirmed, it had recognised ${recognised}.`,
    `Wrong matches: ${wrong}.`,
    adapted && "Adapted to this site.",
  ];
  return ["By appearance alone", range, sentences.filter(Boolean).join(" "), null];
}

function evidenceFigure({ frame_days: frames, clip_days: clips, used_mb: used, limit_mb: limit }) {
  const days = (number) => (number < 1 ? "under a day" : count(Math.round(number), "day"));
  const room = `${(used / 1000).toFixed(1)} of ${(limit / 1000).toFixed(1)} GB`;
  return ["Evidence", `Frames: ${days(frames)}`, `${clips == null ? "no clips" : `clips: ${days(clips)}`}, ${room}`, null];
}

const figure = ([name, value, detail, well]) =>
  h(`div.card${{ true: ".well", false: ".unwell" }[well] ?? ""}`, h("dt", name), h("dd", h("strong", value), h("small", detail)));
