// A bar chart of counts over time, made of plain elements.

import { fill, h } from "./dom.js";
import { go } from "./visit.js";

const MOST_LABELS = 6;
const COLOURS = 6;

// Each column has a `label` for the axis, a longer `title`, a count for each name in `series`, and the `href` of its own page.
export function chart(heading, series, columns) {
  const total = (column) => column.counts.reduce((sum, one) => sum + one, 0);
  const top = roundUp(Math.max(...columns.map(total), 1));
  const labelEvery = Math.ceil(columns.length / MOST_LABELS);
  const colour = (index) => `.series-${index % COLOURS}`;

  const readout = h("small.readout", "Choose a bar for its figures.");

  function bar(column, place) {
    const words = `${column.title}: ${series.map((name, index) => `${column.counts[index]} ${name}`).join(", ")}`;
    const parts = column.counts.map((one, index) => one > 0 && h(`span${colour(index)}`, { style: { height: `${(100 * one) / top}%` } }));
    const label = place % labelEvery === 0 && h("small", column.label);
    const show = () => fill(readout, words, " ", total(column) > 0 && h("a", { href: column.href }, "Show these"));
    // A finger cannot hover, so its first tap only shows the figures.
    const onclick = ({ pointerType }) => (pointerType === "touch" || total(column) === 0 ? show() : go(column.href));
    return h("button.column.repeats", { "aria-label": words, onpointerenter: show, onfocus: show, onclick }, parts, label);
  }

  const sum = (index) => columns.reduce((all, column) => all + column.counts[index], 0).toLocaleString("en");
  const keys = series.map((name, index) => h("span", h(`span.swatch${colour(index)}`), h("strong", sum(index)), " ", h("bdi", name)));
  const scale = h("div.scale", { "aria-hidden": true }, [top, top / 2, 0].map((one) => h("small", one.toLocaleString("en"))));
  return h("figure.card.chart", h("figcaption", h("h2", heading), h("div.keys", keys), readout), h("div.plot", scale, h("div.bars", columns.map(bar))));
}

// To an even, round number, so that the middle of the scale is a whole number too.
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10].map((one) => Math.round(one * unit)).find((one) => one >= value && one % 2 === 0);
}
