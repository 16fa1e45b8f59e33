// The fleet list: the vessels that the site expects.

import { get, path, send } from "./api.js";
import { confirmed, filePicker, fill, h, notice } from "./dom.js";
import { paged } from "./list.js";
import { count, dotted, empty, mmsi } from "./parts.js";

export async function fleetList() {
  const load = (last, limit) => get(path`fleet?limit=${limit}` + (last ? path`&before=${last.number}` : ""));
  const list = await paged("div.card.rows", load, row, empty("No fleet list", "It is optional. With one, a name or a number that is read on a hull gives the vessel its particulars."));
  const replace = h("input", { type: "checkbox" });
  const leftOut = h("p", { role: "status" });

  function row(one) {
    const name = one.name ?? one.registration ?? mmsi(one.mmsi);
    async function remove() {
      if (!(await confirmed(`Remove ${name} from the fleet list?`, "Its vessel and its passages stay.", "Remove"))) return;
      await send("DELETE", path`fleet/${one.number}`);
      await list.refresh();
    }
    const details = dotted(one.name && one.registration, one.mmsi && mmsi(one.mmsi), one.ship_type, one.length_m && `${one.length_m} m`);
    return h("div.row", { tabindex: -1 }, h("span.words", h("strong", h("bdi", name)), h("small", details)), h("button.quiet", { onclick: remove, "aria-label": `Remove ${name}` }, "Remove"));
  }

  async function addFromFile(file) {
    if (replace.checked && !(await confirmed("Replace the fleet list?", "Every entry that this file lacks is removed.", "Replace"))) return;
    const { rows, ignored_columns: ignored } = await send("POST", path`fleet/import?replace=${replace.checked}`, file);
    fill(leftOut, ignored.length > 0 && `These columns were left out: ${ignored.join(", ")}.`);
    notice(`The list has the file's ${count(rows, "row")}.`);
    await list.refresh();
  }

  const importing = h(
    "div.card.fields",
    h("h2", "Import a list"),
    h("small", "A CSV file with a column headed name or registration, and if you like MMSI, type and length."),
    h("label.check", replace, "Remove the entries that the file lacks"),
    h("div.actions", filePicker("Import CSV", ".csv,.tsv,.txt", addFromFile)),
    leftOut,
  );
  return h("div.columns", list, importing);
}
