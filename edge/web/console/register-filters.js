// The register's filters. They live in the page's address, so a bookmark or Back keeps them.

import { get, path } from "./api.js";
import { h } from "./dom.js";
import { chooseVessel } from "./finder.js";
import { DIRECTIONS, title } from "./parts.js";
import { go } from "./visit.js";

const DAY_MS = 86_400_000;

export const query = (filters) => new URLSearchParams(Object.entries(filters).filter(([, value]) => value)).toString();
export const address = (page, filters) => path`#/${page}/${query(filters)}`;
export const daysIn = ({ since, until }) => Math.round((Date.parse(until) - Date.parse(since)) / DAY_MS) + 1;
export const addDays = (day, days) => new Date(Date.parse(day) + days * DAY_MS).toISOString().slice(0, 10);

// `choices` holds, by filter, its label and its values.
export async function filterForm(page, filters, choices) {
  const open = (changes) => go(address(page, { ...filters, ...changes }));
  const shift = (periods) => () => {
    const days = periods * daysIn(filters);
    open({ since: addDays(filters.since, days), until: addDays(filters.until, days) });
  };

  // A date is taken when its field is left or Enter is pressed, because each typed digit is a change.
  function date(label, name, other) {
    let isTyping = false;
    function apply() {
      const { value } = field;
      if (!value || !field.validity.valid || value === filters[name]) return;
      const isReversed = name === "since" ? value > filters.until : value < filters.since;
      open({ [name]: value, [other]: isReversed ? value : filters[other] });
    }
    const onkeydown = ({ key }) => (key === "Enter" ? apply() : (isTyping = true));
    const onpointerdown = () => (isTyping = false);
    const onchange = () => isTyping || apply();
    const field = h("input", { type: "date", value: filters[name], min: "2000-01-01", max: "2999-12-31", onkeydown, onpointerdown, onchange, onblur: apply });
    return h("label", label, field);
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
  const period = h(
    "div.period",
    h("button.repeats", { onclick: shift(-1), "aria-label": "Earlier" }, "‹"),
    date("From", "since", "until"),
    date("To", "until", "since"),
    h("button.repeats", { onclick: shift(1), "aria-label": "Later" }, "›"),
  );
  return h("div.filters", period, Object.entries(choices).map(select), vesselButton);
}

// Where numbers have a decimal comma, spreadsheets expect semicolons.
export function download(kind, label, filters) {
  const separator = (1.5).toLocaleString().includes(",") && "semicolon";
  return h("a.button", { href: `api/${kind}.csv?${query({ ...filters, separator })}`, download: `${kind}-${filters.since}.csv` }, label);
}
