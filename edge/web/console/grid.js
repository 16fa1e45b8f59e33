// One question of the review: a vessel's pictures, and the look-alikes that an operator marks as the same or as another.

import { path } from "./api.js";
import { h } from "./dom.js";
import { count, dotted, mmsi, numbers, percent, picture, title, vesselLink, when } from "./parts.js";

const KEYS = "1234567890qw";

// `marks` has true or false for each tile that is marked. `press` takes a key.
export function grid(question, leftToday, onMark) {
  const { vessel, references, tiles } = question;
  const marks = new Map();
  const heading = [...references, ...tiles].find((one) => one.passage?.heading)?.passage.heading;
  const facesOtherWay = ({ passage }) => Boolean(passage?.heading) && passage.heading !== heading;

  function pictureOf(one, alt) {
    const image = picture(one.track_id, { alt });
    return facesOtherWay(one) ? h("div.mirrored", image, h("small", "mirrored")) : image;
  }

  function figureOf(tile, index) {
    function mark(same) {
      if (same === undefined) marks.delete(tile);
      else marks.set(tile, same);
      figure.toggleAttribute("data-mark", false);
      if (same !== undefined) figure.dataset.mark = same ? "same" : "other";
      buttons.forEach((one, place) => (one.ariaPressed = String(same === !place)));
      onMark();
    }

    const button = (label, same) => h("button.repeats.for-operator", { onclick: () => mark(marks.get(tile) === same ? undefined : same), "aria-pressed": "false", "aria-label": `${label}: ${index + 1}` }, label);
    const buttons = [button("Same", true), button("Other", false)];
    const choice = tiles.length > 1 && [h("kbd.for-operator", KEYS[index].toUpperCase()), buttons];
    const figure = h("figure.card", pictureOf(tile, `Look-alike ${index + 1}`), h("figcaption", caption(tile), choice));
    return Object.assign(figure, { cycle: () => choice && mark(marks.has(tile) ? (marks.get(tile) ? false : undefined) : true) });
  }

  const figures = tiles.map(figureOf);
  const toggleMirror = () => (mirror.firstChild.data = element.classList.toggle("unmirrored") ? "Face one way" : "Show unmirrored");
  const mirror = h("button.quiet.repeats", { onclick: toggleMirror }, "Show unmirrored", h("kbd", { "aria-hidden": "true" }, "M"));
  const facts = dotted(count(vessel.sightings, "passage"), ...numbers(vessel), ...read(vessel, vessel.texts), leftToday > 0 && `${count(leftToday, "question")} left today`);
  const element = h(
    "div.question",
    h("div.bar", h("h2", tiles.length > 1 ? "Which of these are " : "Is this ", vesselLink(vessel), "?"), h("small", facts), [...references, ...tiles].some(facesOtherWay) && mirror),
    h("div.references", references.map((one) => pictureOf(one, title(vessel)))),
    h("div.look-alikes", figures),
  );
  const press = (key) => (key === "m" ? toggleMirror() : key.length === 1 && figures[KEYS.indexOf(key)]?.cycle());
  return { question, element, marks, press };
}

function caption({ kind, track_id: trackId, passage, vessel, probability }) {
  const link = (words) => (passage ? h("a", { href: path`#/passage/${trackId}` }, words) : words);
  const what = { vessel: () => [vesselLink(vessel), `, ${count(vessel.sightings, "passage")}`], passage: () => link("A passage without an id"), match: () => link("Counted as it") }[kind]();
  const heard = passage?.ais && passage.ais.mmsi !== vessel?.mmsi && `sent ${mmsi(passage.ais.mmsi)}`;
  const facts = dotted(passage && when(passage.first_at), kind !== "match" && `${percent(probability)} likely`, ...(vessel ? numbers(vessel) : []), heard, ...read(vessel, passage?.texts ?? []));
  return h("span.words", h("span", what), h("small", facts));
}

// Painted text tells a vessel from its sisters.
const read = (vessel, lines) =>
  lines.filter(({ text }) => text && text !== vessel?.name && text !== vessel?.registration).map(({ text }) => h("span", "read “", h("bdi", text), "”"));
