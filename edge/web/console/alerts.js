// The alerts that were raised, and who has acknowledged them.

import { get, path, send } from "./api.js";
import { ask, form, h, notice } from "./dom.js";
import { paged } from "./list.js";
import { count, dotted, empty, person, picture, tabs, title, when } from "./parts.js";
import { daemon, watchStatus } from "./status.js";

export const ALERT_KINDS = { watched: "Watched", unknown: "Unknown", silent: "No AIS", other_hull: "Other hull", other_name: "Other name" };

export async function alerts(filter, signal) {
  const onlyOpen = filter === "open";
  const load = (last, limit) => get(path`alerts?open=${onlyOpen}&limit=${limit}` + (last ? path`&before=${last.number}` : ""));
  const none = onlyOpen
    ? empty("No open alerts", "All have been acknowledged.")
    : empty("No alerts yet", "Each passage of a vessel on the ", h("a", { href: "#/watchlist" }, "watchlist"), " raises one.");
  const list = await paged("div.card.rows", load, alertRow, none);
  const all = h("button.for-operator", { onclick: acknowledgeAll }, "Acknowledge all");
  watchStatus(({ status }) => (all.hidden = !(status?.open_alerts > 1)), signal);
  addEventListener("changed", () => list.refresh().catch(() => {}), { signal });
  return [h("div.bar", h("h1", "Alerts"), all, tabs(["#/alerts", "All", !onlyOpen], ["#/alerts/open", "Open", onlyOpen])), list];
}

export function alertRow(alert) {
  const isOpen = !alert.acknowledged_at;
  const words = h(
    "span.words",
    h("strong", h("bdi", title(alert)), " ", h(isOpen ? "span.chip.alert" : "span.chip", ALERT_KINDS[alert.kind] ?? alert.kind)),
    h("bdi", alert.reason),
    h("small", dotted(when(alert.at), alert.camera)),
  );
  const outcome = isOpen
    ? h("span.outcome", h("small.open", "Not acknowledged"), h("button.for-operator", { onclick: () => acknowledge(alert) }, "Acknowledge"))
    : h("span.outcome.words", h("small", "Acknowledged by ", person(alert.acknowledged_by), ", ", when(alert.acknowledged_at)), h("bdi.typed", alert.note));
  return h("div.alert-row", { tabindex: -1 }, h("a.row", { href: path`#/passage/${alert.track_id}` }, picture(alert.track_id), words), outcome);
}

export function acknowledge(alert) {
  const summary = [picture(alert.track_id), h("p", h("strong", h("bdi", title(alert))), h("br"), dotted(h("bdi", alert.reason), alert.camera, when(alert.at)))];
  return askForNote("Acknowledge this alert", summary, (note) => send("POST", path`alerts/${alert.number}/acknowledge`, { note }));
}

function acknowledgeAll() {
  const { open_alerts: open, latest_open_alert: latest } = daemon.status;
  if (!latest) return notice("All have been acknowledged.");
  const summary = h("p", "Alerts that come after ", when(latest.at), " stay open.");
  return askForNote(`Acknowledge ${count(open, "alert")}`, summary, (note) => send("POST", "alerts/acknowledge", { up_to: latest.number, note }));
}

// The dialog stays open if saving fails, so that the note is not lost.
async function askForNote(heading, summary, save) {
  const field = h("input", { name: "note", maxlength: 1000, autofocus: true, autocomplete: "off", placeholder: "What was done" });
  const saved = await ask(heading, (close) =>
    form(".stack", ({ note }) => save(note).then(close), summary, h("label", "Note (optional)", field), h("div.actions", h("button.primary", "Acknowledge"))),
  );
  if (!saved) return;
  if (saved.acknowledged === 0) notice("Someone has acknowledged them already.");
  else notice(saved.acknowledged ? `Acknowledged ${count(saved.acknowledged, "alert")}.` : "Acknowledged.");
}
