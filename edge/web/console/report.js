// Figures and tables, for pages that are also printed.

import { path } from "./api.js";
import { h } from "./dom.js";
import { title } from "./parts.js";

export const number = (value, options) => value.toLocaleString("en", options);

// Each figure is a value, a label, and perhaps a note.
export const figures = (...all) => h("div.figures", all.map(([value, label, note]) => h("div.card", h("strong", value), label, note && h("small", note))));

// A heading that starts with # has a column of numbers. A table without rows is left out.
export function table(heading, columns, rows, note) {
  const cell = (tag, index, content) => h(`${tag}${columns[index].startsWith("#") ? ".number" : ""}`, content);
  const head = h("thead", h("tr", columns.map((name, index) => cell("th", index, name.replace("#", "")))));
  const body = h("tbody", rows.map((row) => h("tr", row.map((content, index) => cell("td", index, content)))));
  return rows.length > 0 && h("section.card.report", h("h2", heading), note && h("p.facts", note), h("table", head, body));
}

export const vesselName = (vessel, href = path`#/vessel/${vessel.vessel_id}`) => (vessel.vessel_id ? h("a", { href }, h("bdi", title(vessel))) : title(vessel));
