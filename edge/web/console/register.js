// The register: who passed and which way, with charts, and who lies at which berth. Times are the site's.

import { get, path, poll, send } from "./api.js";
import { chart } from "./chart.js";
import { offerUndo } from "./corrections.js";
import { fill, h, refill, reporting } from "./dom.js";
import { chooseVessel } from "./finder.js";
import { paged } from "./list.js";
import { dayOf, directionWords, dotted, duration, empty, HEADINGS, mmsi, outcome, picture, title, typeOf, when } from "./parts.js";
import { addDays, address, daysIn, downloads, filterForm, heading, hourFrom, isHour, known, passageChoices, query, readFilters } from "./register-filters.js";

const MOST_DAYS_BY_HOUR = 2;
const CHART_EVERY_MS = 15000;
const BERTHS_EVERY_MS = 5000;
const MOST_STAYS = 1000;

export async function passages(argument, signal) {
  const site = await get("register");
  const day = site.latest_day ?? site.today; // after an import of recordings, today is empty
  const filters = readFilters(argument, { since: day, until: day }, ["camera", "line", "direction", "zone", "vessel_id", "unsure"]);
  const by = daysIn(filters) <= MOST_DAYS_BY_HOUR ? "hour" : "day";
  const knownDay = isHour(filters) ? dayOf(filters.since) : daysIn(filters) === 1 && filters.since;
  const charts = h("div.charts");
  const earlier = h("div.spaced");
  const row = (one) => passageRow(one, (at) => when(at, knownDay));

  // A boat that comes into view before midnight and crosses after it is in the chart of crossings, so it is listed too.
  async function drawEarlier() {
    if (filters.line || filters.direction || filters.unsure) return; // the list itself goes by crossings then
    const found = await get(`passages?${query({ ...filters, began_earlier: true })}`);
    fill(earlier, found.length > 0 && [h("h2", "In view earlier, and crossed in this period"), h("div.card.rows", found.map(row))]);
  }

  async function drawCharts() {
    refill(charts, await get(`counts?${query({ ...filters, by })}`), (counts) => {
      reporting(drawEarlier)();
      return countCharts(counts, by, filters);
    });
  }

  const load = (last, limit) => get(`passages?${query({ ...filters, after: last?.track_id, limit })}`);
  const none = empty("No passages", "None fits these dates and filters.");
  const [form, list] = await Promise.all([
    filterForm("passages", filters, passageChoices(site, filters)),
    paged("div.card.rows", load, row, none),
    poll(drawCharts, CHART_EVERY_MS, signal),
  ]);
  const files = downloads(form.download("passages", "Passages"), form.download("crossings", "Crossings"), form.download("counts", "Counts", { by }));
  return [heading("Passages"), form, charts, files, list, earlier];
}

export async function berths(argument, signal) {
  const site = await get("register");
  const day = site.latest_day && site.latest_day < addDays(site.today, -6) ? site.latest_day : site.today;
  const filters = readFilters(argument, { since: addDays(day, -6), until: site.today }, ["camera", "berth", "vessel_id", "unsure"]);
  const cameras = site.cameras.filter((one) => one.berths.length > 0 && (!filters.camera || one.name === filters.camera));
  const choices = {
    camera: ["Camera", site.places.filter((one) => one.kind === "berth").map((one) => one.camera)],
    berth: ["Berth", known(site, "berth", filters.camera)],
  };
  const time = (at) => when(at, null);
  const now = h("div.berths");
  async function drawNow() {
    const open = await get(`stays?open=true&limit=${MOST_STAYS}`);
    // Without the times that change with each frame, so that the tiles are drawn again only when a vessel comes or goes.
    const present = open.map(({ duration_s, watched_s, last_seen_at, ...stay }) => ({ ...stay, last_seen_at: !stay.tracked && last_seen_at }));
    refill(now, present, () => cameras.map((camera) => camera.berths.map((name) => berthTile(camera.name, name, present, time))));
  }
  const load = (last, limit) => get(`stays?${query({ ...filters, after: last?.stay_id, limit })}`);
  const none = known(site, "berth").length
    ? empty("No stays", "None fits these dates and filters.")
    : empty("No berths yet", "Open a camera on the ", h("a", { href: "#/" }, "Live page"), " and draw one, or name zones as ", h("code", "berths"), " in the settings.");
  const [form, list] = await Promise.all([
    filterForm("berths", filters, choices),
    paged("div.card.rows", load, (one) => stayRow(one, time), none),
    poll(drawNow, BERTHS_EVERY_MS, signal),
  ]);
  return [heading("Berths"), now, h("h2", "Stays"), form, downloads(form.download("stays", "Stays")), list];
}

function countCharts(counts, by, filters) {
  const dayName = new Intl.DateTimeFormat([], { timeZone: "UTC", day: "numeric", month: "short" });
  const severalCameras = new Set(counts.flatMap((count) => count.crossings.map((one) => one.camera))).size > 1;
  const name = (one) => `${severalCameras ? `${one.camera}/` : ""}${one.line} ${directionWords(one)}`;
  const names = [...new Set(counts.flatMap((count) => count.crossings.map(name)))].sort();
  const columns = counts.map(({ start }) => {
    const day = start.slice(0, 10);
    const [date, hour] = [dayName.format(new Date(day)), start.slice(11, 16)];
    const href = address("passages", { ...filters, ...(by === "hour" ? hourFrom(start) : { since: day, until: day }) });
    return by === "hour" ? { label: hour, title: `${date} ${hour}`, href } : { label: date, title: date, href };
  });
  const withCounts = (read) => columns.map((column, index) => ({ ...column, counts: read(counts[index]) }));
  const crossed = (count) => names.map((wanted) => count.crossings.reduce((sum, one) => sum + (name(one) === wanted ? one.count : 0), 0));
  return [
    chart(`Passages by ${by}`, ["passages"], withCounts((count) => [count.passages])),
    names.length > 0 && chart(`Crossings by ${by}`, names, withCounts(crossed)),
  ];
}

function details(record) {
  const length = record.length_m ? `${record.length_m} m` : record.measured_length_m && `about ${Math.round(record.measured_length_m)} m`;
  const typed = (text) => text && h("bdi", text);
  return h("small", dotted(typed(record.registration), typeOf(record), length, record.mmsi && mmsi(record.mmsi)));
}

function passageRow(passage, time) {
  const crossings = passage.crossings.map((one) => h("span", h("strong", h("bdi", directionWords(one))), " ", h("small", dotted(h("bdi", one.line), one.at && time(one.at)))));
  const visits = passage.visits.map((one) => h("small", h("bdi", one.zone), ` for ${duration(one.dwell_s)}${one.left_at ? "" : " so far"}`));
  return h(
    "a.row.entry",
    { href: path`#/passage/${passage.track_id}` },
    picture(passage.has_evidence && passage.track_id),
    h("span.words", h("strong", h("bdi", title(passage))), details(passage)),
    h("span.words", time(passage.first_at), h("small", dotted(h("bdi", passage.camera), HEADINGS[passage.heading]))),
    h("span.words", crossings, visits),
    h("span.state", outcome(passage)),
  );
}

function stayRow(stay, time) {
  const minutes = Math.round(stay.duration_s / 60);
  const length = minutes < 100 ? duration(stay.duration_s) : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  const end = stay.left_at ? [stay.departure_seen ? "left " : "last seen ", time(stay.left_at)] : !stay.tracked && ["last seen ", time(stay.last_seen_at)];
  const state = stay.left_at ? !(stay.arrival_seen && stay.departure_seen) && h("span.chip.uncertain", "At least") : h("span.chip.matched", "Still there");
  const unwatched_s = stay.duration_s - stay.watched_s;
  return h(
    "div.row.entry",
    h("a", { href: path`#/passage/${stay.track_id}`, "aria-label": "Its latest passage" }, picture(stay.track_id)),
    h("span.words", h("a", { href: path`#/passage/${stay.track_id}` }, h("strong", h("bdi", title(stay)))), details(stay)),
    h("span.words", h("strong", length), h("small", dotted(h("bdi", stay.berth), h("bdi", stay.camera), unwatched_s >= 60 && `${duration(unwatched_s)} not watched`))),
    h("span.words", h("small", stay.arrival_seen ? "arrived " : "first seen ", time(stay.arrived_at)), end && h("small", end)),
    h("span.state", state, h("button.quiet.for-operator", { onclick: () => assign(stay) }, "Assign")),
  );
}

async function assign(stay) {
  const vessel = await chooseVessel("Which vessel lay there?", stay.track_id);
  if (!vessel) return;
  offerUndo(`That stay is now ${title(vessel)}'s.`, await send("POST", path`vessels/${vessel.vessel_id}/stays`, { stay_id: stay.stay_id }));
}

function berthTile(camera, berth, openStays, time) {
  const stays = openStays.filter((one) => one.camera === camera && one.berth === berth);
  const vessel = (stay) => [
    h("a", { href: stay.vessel_id ? path`#/vessel/${stay.vessel_id}` : path`#/passage/${stay.track_id}` }, h("bdi", title(stay))),
    h("small", stay.tracked ? ["since ", time(stay.arrived_at)] : ["last seen ", time(stay.last_seen_at)]),
  ];
  return h(stays.length ? "div.card.taken" : "div.card", h("strong", { title: camera }, h("bdi", berth)), stays.length ? stays.map(vessel) : h("small", "Free"));
}
