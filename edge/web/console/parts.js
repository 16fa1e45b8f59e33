// What several pages show.

import { path } from "./api.js";
import { h } from "./dom.js";

const VERDICTS = { matched: "Recognised", new: "New", uncertain: "Uncertain" };
export const POSSIBLE = 0.02; // a less likely vessel is not offered

// Why a passage has no id: in a few words, and in a sentence.
export const NO_ID_REASONS = {
  too_small: ["Too small", "It was never wide enough to be identified. Zoom in, or use the camera's main stream."],
  low_score: ["Unclear", "The detector was never sure enough that this is a vessel."],
  not_a_vessel: ["Not a vessel", "It looks like land, water or sky."],
  scrap: ["Too little", "Too little of it was in view."],
  blurred: ["Blurred", "Its picture was too blurred."],
  not_whole: ["Not whole", "Only a part of a vessel was seen, or several vessels together."],
  dismissed: ["Not a vessel", "An operator marked this thing as not a vessel."],
  forgotten: ["Forgotten", "An operator deleted its id while it was in view."],
};

export const title = (vessel) => vessel.name ?? vessel.registration ?? (vessel.vessel_id ? `Vessel ${vessel.vessel_id.slice(0, 8)}` : "Unidentified");
export const count = (number, one, many = `${one}s`) => `${number.toLocaleString("en")} ${number === 1 ? one : many}`;
export const mmsi = (number) => `MMSI ${String(number).padStart(9, "0")}`;
export const dotted = (...parts) => parts.filter(Boolean).flatMap((part) => [" · ", part]).slice(1);
export const verdict = (kind, confirmed) => kind && h(`span.chip.${kind}`, confirmed && kind === "matched" ? "Confirmed" : VERDICTS[kind]);
export const outcome = (passage) =>
  verdict(passage.verdict, passage.confirmed) || (passage.no_id_reason in NO_ID_REASONS && h("span.chip", NO_ID_REASONS[passage.no_id_reason][0]));
export const empty = (heading, ...advice) => h("div.empty", h("h3", heading), h("p", advice));
export const bold = (vessel) => h("strong", h("bdi", title(vessel)));

// An id in a history may no longer exist, and then has no page.
export function vesselLink(vessel) {
  if (vessel.is_gone) return `${title(vessel)} (${vessel.is_forgotten ? "forgotten" : "removed"} since)`;
  return h("a", { href: path`#/vessel/${vessel.vessel_id}` }, h("bdi", title(vessel)));
}

// Its registration and its MMSI, unless its title shows that already.
export const numbers = (vessel) => [vessel.name && vessel.registration && h("bdi", vessel.registration), vessel.mmsi && mmsi(vessel.mmsi)].filter(Boolean);

// "left_to_right" is relative to how a line was drawn, and may be right to left in the picture. Its arrow shows which.
export const DIRECTIONS = { left_to_right: "with the arrow", right_to_left: "against the arrow" };
export const HEADINGS = { left_to_right: "heading right", right_to_left: "heading left" };
export const directionWords = (crossing) => crossing.direction_name ?? DIRECTIONS[crossing.direction];

const WITHOUT_ACCOUNT = {
  "(local)": "a local user",
  "(password)": "a user of the shared password",
  "(token)": "a user of the token",
  "(command line)": "a user of the command line",
};
export const person = (name) => h("bdi", WITHOUT_ACCOUNT[name] ?? name);

export function duration(seconds) {
  const whole = Math.max(Math.round(seconds), 0);
  if (whole < 100) return `${whole} s`;
  if (whole < 6000) return `${Math.round(whole / 60)} min`;
  return whole < 172800 ? `${Math.round(whole / 3600)} h` : `${Math.round(whole / 86400)} days`;
}

// Never 100%: the models are not that sure.
export function percent(share) {
  if (share < 0.005) return "under 1%";
  return share > 0.999 ? "over 99.9%" : `${(100 * share).toFixed(share > 0.9 ? 1 : 0)}%`;
}

// Every page shows the site's time, as the register does, wherever the browser is.
let formats;

function useTimeZone(timeZone) {
  const format = (locale, style) => new Intl.DateTimeFormat(locale, { timeZone, ...style });
  formats = {
    timeZone,
    day: format("sv", { dateStyle: "short" }), // Swedish dates are ISO 8601
    short: format([], { timeStyle: "medium" }),
    long: format([], { dateStyle: "medium", timeStyle: "short" }),
    exact: format([], { dateStyle: "medium", timeStyle: "medium" }),
  };
}
useTimeZone(undefined);

export function showTimeZone(timeZone) {
  useTimeZone(timeZone);
  document.getElementById("time-zone").textContent = timeZoneWords();
}

export const timeZoneWords = () => (formats.timeZone ? `Times are those of ${formats.timeZone}.` : "Times are this browser's.");
export const dayOf = (at) => formats.day.format(new Date(at));
export const exactly = (at) => h("time", { datetime: at }, formats.exact.format(new Date(at)));

// It leaves out the date of `knownDay`.
export const when = (at, knownDay = dayOf(Date.now())) =>
  h("time", { datetime: at }, (dayOf(at) === knownDay ? formats.short : formats.long).format(new Date(at)));

// A type that is known, or else one that is guessed from examples.
export function typeOf(vessel) {
  const known = vessel.known_type ?? vessel.ship_type;
  if (known) return h("bdi", known);
  return vessel.guessed_type && h("span", h("bdi", vessel.guessed_type), `? (${percent(vessel.type_probability)})`);
}

export function picture(trackId, { alt = "" } = {}) {
  const absent = () => h("span.picture", "No picture");
  if (!trackId) return absent();
  const src = path`api/passages/${trackId}/picture`;
  return h("img.picture", { src, alt, loading: "lazy", onerror: ({ target }) => target.replaceWith(absent()) });
}

// The picture that a passage was compared with, mirrored if need be so that both vessels head the same way.
export function candidatePicture(candidate) {
  const image = picture(candidate.track_id, { alt: title(candidate) });
  return candidate.faces_other_way ? h("div.mirrored", image, h("small", "mirrored")) : image;
}

export function vesselCard(vessel, action = { href: path`#/vessel/${vessel.vessel_id}` }) {
  const seen = vessel.last_seen_at ? when(vessel.last_seen_at) : "not seen yet";
  return h(
    action.href ? "a.card.tile" : "button.card.tile",
    action,
    picture(vessel.pictured_by),
    h("strong", h("bdi", title(vessel))),
    vessel.probability != null && h("span.chip", `${percent(vessel.probability)} likely`),
    (numbers(vessel).length > 0 || typeOf(vessel)) && h("small", dotted(...numbers(vessel), typeOf(vessel))),
    h("small", dotted(count(vessel.sightings, "passage"), seen)),
  );
}

export function passageRow(passage, heading = title(passage)) {
  const crossings = passage.crossings.map((one) => one.line);
  const details = dotted(when(passage.first_at), heading !== passage.camera && passage.camera, ...new Set(crossings));
  return h(
    "a.row",
    { href: path`#/passage/${passage.track_id}` },
    picture(passage.has_evidence && passage.track_id),
    h("span.words", h("strong", h("bdi", heading)), h("small", details)),
    outcome(passage),
  );
}

// One side of a comparison: a picture, and which parts of the hull it shows.
export function side(image, seen, ...caption) {
  const parts = seen.map((share) => h(share >= 0.5 ? "span.seen" : "span.completed"));
  const words = `${seen.filter((share) => share >= 0.5).length} of ${seen.length} parts seen`;
  return h(
    "figure.card.side",
    image,
    h("div.hull", { role: "img", "aria-label": words, title: words }, parts),
    h("figcaption", caption),
  );
}

export const legend = () =>
  h("p.legend", "The bar is the hull, left to right: ", h("span", h("span.seen"), "seen"), " ", h("span", h("span.completed"), "completed by the model"));

// Each tab is an address, a label, and whether it is the open one.
export const tabs = (...all) => h("div.tabs", all.map(([href, label, isOpen]) => h("a", { href, "aria-current": isOpen && "true" }, label)));
