// The register: who passed and which way, with charts, and who lies at which berth. Times are the site's.

import { get, path, poll } from "./api.js";
import { chart } from "./chart.js";
import { h, refill } from "./dom.js";
import { paged } from "./list.js";
import { directionWords, dotted, duration, empty, mmsi, outcome, picture, tabs, title } from "./parts.js";
import { addDays, address, daysIn, download, filterForm, query } from "./register-filters.js";

const MOST_DAYS_BY_HOUR = 2;
const CHART_EVERY_MS = 15000;
const BERTHS_EVERY_MS = 5000;
const MOST_STAYS = 1000;

export async function passages(argument, signal) {
  const site = await get("register");
  const filters = readFilters(argument, site.today, site.today, ["camera", "line", "direction", "zone", "vessel_id"]);
  const cameras = site.cameras.filter((one) => !filters.camera || one.name === filters.camera);
  const lines = cameras.flatMap((one) => Object.entries(one.lines));
  const directions = lines.filter(([name]) => !filters.line || name === filters.line).flatMap(([, words]) => Object.entries(words));
  const choices = {
    camera: ["Camera", site.cameras.map((one) => one.name)],
    line: ["Line", lines.map(([name]) => name)],
    direction: ["Direction", directions.map(([direction, word]) => word ?? direction)],
    zone: ["Zone", cameras.flatMap((one) => one.zones)],
  };
  const by = daysIn(filters) <= MOST_DAYS_BY_HOUR ? "hour" : "day";
  const time = clock(site, daysIn(filters) === 1 && filters.since);
  const charts = h("div.charts");
  const drawCharts = async () => refill(charts, await get(`counts?${query({ ...filters, by })}`), (counts) => countCharts(counts, by, filters));
  const load = (last, limit) => get(`passages?${query({ ...filters, after: last?.track_id, limit })}`);
  const none = empty("No passages", "None fits these dates and filters.");
  const [form, list] = await Promise.all([
    filterForm("passages", filters, choices),
    paged("div.card.rows", load, (one) => passageRow(one, time), none),
    filters.until < site.today ? drawCharts() : poll(drawCharts, CHART_EVERY_MS, signal),
  ]);
  const files = [download("passages", "Passages", filters), download("crossings", "Crossings", filters), download("counts", "Counts", { ...filters, by })];
  return [heading("Passages"), form, charts, listHeading(site, files), list];
}

export async function berths(argument, signal) {
  const site = await get("register");
  const filters = readFilters(argument, addDays(site.today, -6), site.today, ["camera", "berth", "vessel_id"]);
  const cameras = site.cameras.filter((one) => one.berths.length > 0 && (!filters.camera || one.name === filters.camera));
  const choices = {
    camera: ["Camera", site.cameras.filter((one) => one.berths.length > 0).map((one) => one.name)],
    berth: ["Berth", cameras.flatMap((one) => one.berths)],
  };
  const time = clock(site);
  const now = h("div.berths");
  async function drawNow() {
    const open = await get(`stays?open=true&limit=${MOST_STAYS}`);
    // Without the times that change with each frame, so that the tiles are drawn again only when a vessel comes or goes.
    const present = open.map(({ duration_s, last_seen_at, ...stay }) => ({ ...stay, last_seen_at: !stay.tracked && last_seen_at }));
    refill(now, present, () => cameras.map((camera) => camera.berths.map((name) => berthTile(camera.name, name, present, time))));
  }
  const load = (last, limit) => get(`stays?${query({ ...filters, after: last?.stay_id, limit })}`);
  const none = cameras.length
    ? empty("No stays", "None fits these dates and filters.")
    : empty("No berths yet", "Open a camera on the ", h("a", { href: "#/" }, "Live page"), " and draw one, or name zones as ", h("code", "berths"), " in the settings.");
  const [form, list] = await Promise.all([
    filterForm("berths", filters, choices),
    paged("div.card.rows", load, (one) => stayRow(one, time), none),
    poll(drawNow, BERTHS_EVERY_MS, signal),
  ]);
  return [heading("Berths"), now, h("h2", "Stays"), form, listHeading(site, [download("stays", "Stays", filters)]), list];
}

function readFilters(argument, since, until, names) {
  const given = new URLSearchParams(argument);
  const day = (name, usual) => (/^\d{4}-\d\d-\d\d$/.test(given.get(name)) ? given.get(name) : usual);
  return { since: day("since", since), until: day("until", until), ...Object.fromEntries(names.map((name) => [name, given.get(name)])) };
}

const heading = (name) => h("div.bar", h("h1", name), tabs(["#/passages", "Passages", name === "Passages"], ["#/berths", "Berths", name === "Berths"]));

const listHeading = (site, files) =>
  h("div.bar.downloads", h("small", site.time_zone ? `Times are those of ${site.time_zone}.` : "Times are this browser's."), h("small", "Download as CSV"), files);

// Returns a function that shows a time at the site. It leaves out the date of `knownDay`.
function clock(site, knownDay) {
  const timeZone = site.time_zone ?? undefined;
  const day = new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short" }); // Swedish dates are ISO 8601
  const short = new Intl.DateTimeFormat([], { timeZone, timeStyle: "medium" });
  const long = new Intl.DateTimeFormat([], { timeZone, dateStyle: "medium", timeStyle: "short" });
  return (at) => h("time", { datetime: at }, (day.format(new Date(at)) === knownDay ? short : long).format(new Date(at)));
}

function countCharts(counts, by, filters) {
  const dayName = new Intl.DateTimeFormat([], { timeZone: "UTC", day: "numeric", month: "short" });
  const severalCameras = new Set(counts.flatMap((count) => count.crossings.map((one) => one.camera))).size > 1;
  const name = (one) => `${severalCameras ? `${one.camera}/` : ""}${one.line} ${directionWords(one)}`;
  const names = [...new Set(counts.flatMap((count) => count.crossings.map(name)))].sort();
  const columns = counts.map(({ start }) => {
    const day = start.slice(0, 10);
    const [date, hour] = [dayName.format(new Date(day)), start.slice(11, 16)];
    return by === "hour" ? { label: hour, title: `${date} ${hour}` } : { label: date, title: date, href: address("passages", { ...filters, since: day, until: day }) };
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
  return h("small", dotted(typed(record.registration), typed(record.ship_type), length, record.mmsi && mmsi(record.mmsi)));
}

function passageRow(passage, time) {
  const crossings = passage.crossings.map((one) => h("span", h("strong", h("bdi", directionWords(one))), " ", h("small", dotted(h("bdi", one.line), one.at && time(one.at)))));
  const visits = passage.visits.map((one) => h("small", h("bdi", one.zone), ` for ${duration(one.dwell_s)}${one.left_at ? "" : " so far"}`));
  return h(
    "a.row.entry",
    { href: path`#/passage/${passage.track_id}` },
    picture(passage.has_evidence && passage.track_id),
    h("span.words", h("strong", h("bdi", title(passage))), details(passage)),
    h("span.words", time(passage.first_at), h("small", h("bdi", passage.camera))),
    h("span.words", crossings, visits),
    h("span.state", outcome(passage)),
  );
}

function stayRow(stay, time) {
  const minutes = Math.round(stay.duration_s / 60);
  const length = minutes < 100 ? duration(stay.duration_s) : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  const end = stay.left_at ? [stay.departure_seen ? "left " : "last seen ", time(stay.left_at)] : !stay.tracked && ["last seen ", time(stay.last_seen_at)];
  const state = stay.left_at ? !(stay.arrival_seen && stay.departure_seen) && h("span.chip.uncertain", "At least") : h("span.chip.matched", "Still there");
  return h(
    "a.row.entry",
    { href: path`#/passage/${stay.track_id}` },
    picture(stay.track_id),
    h("span.words", h("strong", h("bdi", title(stay))), details(stay)),
    h("span.words", h("strong", length), h("small", dotted(h("bdi", stay.berth), h("bdi", stay.camera)))),
    h("span.words", h("small", stay.arrival_seen ? "arrived " : "first seen ", time(stay.arrived_at)), end && h("small", end)),
    h("span.state", state),
  );
}

function berthTile(camera, berth, openStays, time) {
  const stays = openStays.filter((one) => one.camera === camera && one.berth === berth);
  const vessel = (stay) => [
    h("a", { href: stay.vessel_id ? path`#/vessel/${stay.vessel_id}` : path`#/passage/${stay.track_id}` }, h("bdi", title(stay))),
    h("small", stay.tracked ? ["since ", time(stay.arrived_at)] : ["last seen ", time(stay.last_seen_at)]),
  ];
  return h(stays.length ? "div.card.taken" : "div.card", h("strong", { title: camera }, h("bdi", berth)), stays.length ? stays.map(vessel) : h("small", "Free"));
}
