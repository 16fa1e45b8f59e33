// What the register's pages share, above all their filters. They live in the page's address, so a bookmark or Back keeps them.

import { get, path } from "./api.js";
import { h } from "./dom.js";
import { chooseVessel } from "./finder.js";
import { dayOf, DIRECTIONS, tabs, title, when } from "./parts.js";
import { go } from "./visit.js";

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;

export const query = (filters) => new URLSearchParams(Object.entries(filters).filter(([, value]) => value)).toString();
export const address = (page, filters) => path`#/${page}/${query(filters)}`;
export const addDays = (day, days) => new Date(Date.parse(day) + days * DAY_MS).toISOString().slice(0, 10);
const addMonths = (day, months) => new Date(Date.UTC(day.slice(0, 4), day.slice(5, 7) - 1 + months)).toISOString().slice(0, 10);
export const monthOf = (day, later = 0) => ({ since: addMonths(day, later), until: addDays(addMonths(day, later + 1), -1) });

// A period is two days, which it includes, or one hour, whose ends have the site's offset from UTC.
export const isHour = ({ since }) => since.includes("T");
export const daysIn = (period) => (isHour(period) ? 1 : Math.round((Date.parse(period.until) - Date.parse(period.since)) / DAY_MS) + 1);
export const hourFrom = (start) => ({ since: start, until: new Date(Date.parse(start) + HOUR_MS).toISOString() });
const daysOf = (period) => (isHour(period) ? { since: dayOf(period.since), until: dayOf(period.since) } : { since: period.since, until: period.until });

export function readFilters(argument, usual, names) {
  const given = new URLSearchParams(argument);
  const end = (name) => (/^\d{4}-\d\d-\d\d(T|$)/.test(given.get(name)) && Date.parse(given.get(name)) ? given.get(name) : usual[name]);
  return { since: end("since"), until: end("until"), ...Object.fromEntries(names.map((name) => [name, given.get(name)])) };
}

// The names of this kind that the register has ever known, on the camera that is chosen.
export const known = (site, kind, camera) => site.places.filter((one) => one.kind === kind && (!camera || one.camera === camera)).map((one) => one.name);

export function passageChoices(site, { camera }) {
  const words = known(site, "direction", camera);
  const lines = known(site, "line", camera);
  const isUnnamed = site.cameras.some((one) => Object.values(one.lines).some((line) => Object.values(line).includes(null)));
  return {
    camera: ["Camera", known(site, "camera")],
    line: ["Line", lines],
    direction: ["Direction", lines.length > 0 && (isUnnamed || !words.length) ? [...words, ...Object.keys(DIRECTIONS)] : words],
    zone: ["Zone", known(site, "zone", camera)],
  };
}

const PAGES = ["Passages", "Berths", "Traffic", "Statement"];
export const heading = (name) => h("div.bar.register", h("h1", name), tabs(...PAGES.map((one) => [`#/${one.toLowerCase()}`, one, one === name])));

// `choices` holds, by filter, its label and its values. The form has a method `download`, which makes a link to a CSV file.
export async function filterForm(page, filters, choices, offersVessel = true) {
  const shown = daysOf(filters);
  const fields = { since: date("since"), until: date("until") };
  const links = [];
  let editedLast = "since";
  let isTyping = false;

  // With the dates that are in the fields now, though the page may not show them yet.
  function current() {
    const [since, until] = Object.entries(fields).map(([name, field]) => (field.value && field.validity.valid ? field.value : shown[name]));
    if (since === shown.since && until === shown.until) return filters;
    const day = { since, until }[editedLast];
    return since <= until ? { ...filters, since, until } : { ...filters, since: day, until: day };
  }
  const open = (changes) => go(address(page, { ...current(), ...changes }));
  const apply = () => current() !== filters && open();

  function shift(periods) {
    const now = current();
    if (isHour(now)) return open(hourFrom(new Date(Date.parse(now.since) + periods * HOUR_MS).toISOString()));
    if (now.since.endsWith("-01") && now.until === monthOf(now.since).until) return open(monthOf(now.since, periods));
    open({ since: addDays(now.since, periods * daysIn(now)), until: addDays(now.until, periods * daysIn(now)) });
  }

  // Each typed digit is a change, so typed dates are taken on Enter, or when the focus leaves both fields.
  function date(name) {
    const onkeydown = ({ key }) => (key === "Enter" ? apply() : (isTyping = true));
    const onpointerdown = () => (isTyping = false);
    function onchange() {
      editedLast = name;
      for (const update of links) update();
      if (!isTyping) apply();
    }
    // A control takes the dates itself, and must still be there when it is released.
    const onblur = ({ relatedTarget }) => (relatedTarget?.closest(".filters, .downloads") ? null : apply());
    return h("input", { type: "date", value: shown[name], min: "2000-01-01", max: "2999-12-31", onkeydown, onpointerdown, onchange, onblur });
  }

  // Where numbers have a decimal comma, spreadsheets expect semicolons. The daemon names the file.
  function download(kind, label, more = {}) {
    const separator = (1.5).toLocaleString().includes(",") && "semicolon";
    const link = h("a.button", { download: "", onclick: () => setTimeout(apply) }, label);
    links.push(() => link.setAttribute("href", `api/${kind}.csv?${query({ ...current(), ...more, separator, spreadsheet: true })}`));
    links.at(-1)();
    return link;
  }

  function select([name, [label, values]]) {
    const all = [...new Set([...values, filters[name]].filter(Boolean))];
    const options = all.map((value) => h("option", { value, selected: value === filters[name] }, (name === "direction" && DIRECTIONS[value]) || value));
    const field = h("select", { onchange: () => open({ [name]: field.value }) }, h("option", { value: "" }, "All"), options);
    return all.length > 0 && h("label", label, field);
  }

  async function showOneVessel() {
    const chosen = await chooseVessel("Show one vessel");
    if (chosen) open({ vessel_id: chosen.vessel_id });
  }

  const vessel = filters.vessel_id && (await get(path`vessels/${filters.vessel_id}`));
  const vesselButton = vessel
    ? h("button", { onclick: () => open({ vessel_id: "" }), "aria-label": `Show all vessels, not only ${title(vessel)}` }, h("bdi", title(vessel)), "×")
    : h("button", { onclick: showOneVessel }, "Choose a vessel");
  const hour = isHour(filters) && h("button", { onclick: () => open(shown), "aria-label": "Show the whole day" }, "The hour from ", when(filters.since, shown.since), " ×");
  const unsure = filters.unsure && h("button", { onclick: () => open({ unsure: "" }), "aria-label": "Show the sure ones too" }, "Unsure ×");
  const period = h(
    "div.period",
    h("button.repeats", { onclick: () => shift(-1), "aria-label": "Earlier" }, "‹"),
    h("label", "From", fields.since),
    h("label", "To", fields.until),
    h("button.repeats", { onclick: () => shift(1), "aria-label": "Later" }, "›"),
  );
  return Object.assign(h("div.filters", period, hour, Object.entries(choices).map(select), offersVessel && vesselButton, unsure), { download });
}

export const downloads = (...links) => h("div.bar.downloads", h("small", "Download as CSV"), links);
