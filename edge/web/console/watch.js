// A row of the watchlist: how it reads, and removing it in a way that can be undone.

import { path, send } from "./api.js";
import { h, noticeWithUndo } from "./dom.js";
import { dotted } from "./parts.js";

const KINDS = { vessel: "Known vessel", name: "Name", mmsi: "MMSI", zone: "Unknown vessels in this zone" };

export const watchTitle = (row) => dotted(row.name, row.label).join("");
export const watchKind = (row) => (row.name ? "Name and MMSI" : KINDS[row.kind]);
export const describeWatch = (row) => [h("strong", h("bdi", watchTitle(row))), " (", dotted(watchKind(row), row.note && h("bdi", row.note)), ")"];

export const restoreWatch = ({ kind, key, label, note, name }) => send("POST", "watchlist", { kind, value: kind === "name" ? label : key, note, name });

export async function removeWatches(rows, news) {
  for (const row of rows) await send("DELETE", path`watchlist/${row.number}`);
  noticeWithUndo(news, async () => {
    for (const row of rows) await restoreWatch(row);
  });
}
