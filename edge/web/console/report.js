// Figures and tables, for pages that are also printed.

import { path } from "./api.js";
import { h } from "./dom.js";
import { title } from "./parts.js";
import { visit } from "./visit.js";

const FIRST_ROWS = 200; // a browser takes seconds to lay out thousands
const formats = new Map(); // making one takes far longer than using it

export function number(value, options) {
  const key = JSON.stringify(options);
  if (!formats.has(key)) formats.set(key, new Intl.NumberFormat("en", options));
  return formats.get(key).format(value);
}

// Each figure is a value, a label, and perhaps a note.
export const figures = (...all) => h("div.figures", all.map(([value, label, note]) => h("div.card", h("strong", value), label, note && h("small", note))));

// A heading that starts with # has a column of numbers. A table without rows is left out.
// A row is its cells, or a function that makes them. A long table shows all its rows on request, and in print.
export function table(heading, columns, rows, note) {
  const cell = (tag, index, content) => h(`${tag}${columns[index].startsWith("#") ? ".number" : ""}`, content);
  const head = h("thead", h("tr", columns.map((name, index) => cell("th", index, name.replace("#", "")))));
  const draw = (row) => h("tr", (Array.isArray(row) ? row : row()).map((content, index) => cell("td", index, content)));
  const isWhole = (visit.memory.wholeTables ??= {}); // also after Back
  const body = h("tbody", (isWhole[heading] ? rows : rows.slice(0, FIRST_ROWS)).map(draw));
  const more = rows.length > body.children.length && h("button.more", { onclick: showAll }, `Show all ${number(rows.length)} rows`);
  function showAll() {
    for (const row of rows.slice(body.children.length)) body.append(draw(row));
    more.remove();
    isWhole[heading] = true;
  }
  if (more) addEventListener("beforeprint", showAll, { signal: visit.signal });
  return rows.length > 0 && h("section.card.report", h("h2", heading), note && h("p.facts", note), h("table", head, body), more);
}

export const vesselName = (vessel, href = path`#/vessel/${vessel.vessel_id}`) => (vessel.vessel_id ? h("a", { href }, h("bdi", title(vessel))) : title(vessel));
