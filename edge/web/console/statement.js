// What to bill for a period, what is unsure, and when the cameras did not watch. It is made to be printed.

import { get, path, send } from "./api.js";
import { confirmed, h } from "./dom.js";
import { count, dayOf, DIRECTIONS, dotted, duration, empty, numbers, person, title, typeOf, when } from "./parts.js";
import { address, filterForm, heading, monthOf, query, readFilters } from "./register-filters.js";
import { figures, number, table, vesselName } from "./report.js";
import { daemon } from "./status.js";
import { go } from "./visit.js";

const ANSWER_WITHIN_MS = 120000;
const MOST_ITEMS = 1000;
const UNSURE = { no_id: "The vessel has no id", doubtful_match: "It may be another vessel", not_seen: "The berth could not be seen" };
const UNWATCHED = { outage: "No picture", turned: "Turned away", unrecorded: "An earlier release did not record this" };
const TWO_DECIMALS = { minimumFractionDigits: 2 };
const time = (at) => when(at, null);

export async function statement(argument) {
  const site = await get("register");
  const filters = readFilters(argument, monthOf(site.latest_day ?? site.today), ["vessel_id"]);
  const [form, record] = await Promise.all([filterForm("statement", filters, {}), get(`statement?${query(filters)}`, ANSWER_WITHIN_MS)]);
  // Its ends are not the filters' if a closed period has set them in another time zone.
  const { since, until, vessels, totals } = record;
  const listed = (kind) => (filters.vessel_id ? get(`${kind}?${query({ ...filters, since, until, limit: MOST_ITEMS })}`) : []);
  const [crossings, stays] = await Promise.all([listed("crossings"), listed("stays")]);
  const lines = (section, cells) => vessels.flatMap((vessel) => vessel[section].map((line) => () => cells(vessel, line)));
  const name = (vessel) => vesselName(vessel, filters.vessel_id ? undefined : address("statement", { ...filters, vessel_id: vessel.vessel_id }));
  const unsureList = (vessel, line) => address(line.item === "crossings" ? "passages" : "berths", { ...filters, vessel_id: vessel.vessel_id, unsure: line.reason !== "not_seen" });
  const billed = vessels.filter((one) => one.billed.length > 0);
  return [
    heading("Statement"),
    form,
    h("div.bar.downloads", periodState(record, filters), closing(record, filters), h("button", { onclick: () => print() }, "Print"), form.download("statement", "CSV")),
    record.has_expired && h("p.failure", "Passages of this time have expired, so it may be incomplete."),
    ...record.already_billed.map((one) => h("p.failure", "The period ", periodWords(one), " is closed. What it has billed of this time is listed again, so do not bill from this page.")),
    figures([number(totals.crossings), "crossings"], [number(totals.nights), "nights"], [number(totals.hours, TWO_DECIMALS), "hours at a berth"]),
    table("To bill", ["Vessel", "Where", "#Crossings", "#Nights", "#Hours"], billed.map((one) => () => billedRow(one, one.vessel_id ? name(one) : "Forgotten since"))) || empty("Nothing to bill", "No identified vessel crossed a line or lay at a berth."),
    table("Adjustments", ["Vessel", "Where", "For", "#Change"], lines("adjustments", (vessel, line) => [name(vessel), place(line), adjustedPeriod(line), quantity(line, "always")])),
    table("Unsure, and not billed", ["Vessel", "Where", "Why", "#How much"], lines("unsure", (vessel, line) => [name(vessel), place(line), [h("a", { href: unsureList(vessel, line) }, UNSURE[line.reason]), h("small", nightsOf(line.dates))], quantity(line)])),
    table("Its crossings", ["When", "Where"], crossings.reverse().map((one) => [h("a", { href: path`#/passage/${one.track_id}` }, time(one.at)), place({ ...one, area: one.line, direction: one.direction_name ?? one.direction })]), crossings.length === MOST_ITEMS && "Only the latest are listed."),
    table("Its stays", ["Where", "From", "Until"], stays.reverse().map((one) => [place({ ...one, area: one.berth }), time(one.arrived_at), one.left_at ? time(one.left_at) : "still there"])),
    table("Not watched", ["Camera", "When", "Why", "#For"], unwatchedRows(record.unwatched), "A vessel may have passed unseen. Reading the recorder's files fills an outage."),
  ];
}

function periodState(record, filters) {
  const [vessel] = filters.vessel_id ? record.vessels : [];
  const state = record.closed_at ? ["closed on ", time(record.closed_at), record.closed_by && [" by ", person(record.closed_by)]] : "open";
  return h("p.period-state", dotted(daemon.status.node, vessel && h("strong", h("bdi", title(vessel))), periodWords(record), state));
}

function closing(record, { since, until }) {
  async function close() {
    if (!(await confirmed("Close this period?", "Its statement then stays as it is, for all vessels. Later corrections become adjustments on the next one.", "Close the period"))) return;
    await send("POST", "periods", { since, until });
    go();
  }
  async function reopen() {
    if (!(await confirmed("Reopen this period?", "What it has billed is forgotten, and its statement follows the register again.", "Reopen the period"))) return;
    await send("DELETE", `periods?${query({ since, until })}`);
    go();
  }
  if (record.closed_at) return h("button.for-operator", { onclick: reopen }, "Reopen");
  return Date.parse(record.until) <= Date.now() && record.already_billed.length === 0 && h("button.for-operator", { onclick: close }, "Close");
}

function billedRow(vessel, name) {
  const twins = vessel.may_be.length > 0 && h("small", "It may be a vessel that is known already. See the ", h("a", { href: "#/review" }, "review"), ".");
  const places = Map.groupBy(vessel.billed, (line) => JSON.stringify([line.camera, line.area, line.direction]));
  const where = [...places.values()].map((lines) => h("div", place(lines[0]), places.size > 1 && `: ${lines.map((line) => quantity(line)).join(", ")}`));
  const details = h("small", dotted(...numbers(vessel), typeOf(vessel), vessel.length_m && `${vessel.length_m} m`));
  return [[name, details, twins], where, number(vessel.crossings), number(vessel.nights), number(vessel.hours, TWO_DECIMALS)];
}

// As the date fields show it, unless it begins or ends within a day.
function periodWords({ since, until }) {
  const isMidnight = (at) => dayOf(at) !== dayOf(Date.parse(at) - 1);
  return isMidnight(since) && isMidnight(until) ? `${dayOf(since)} to ${dayOf(Date.parse(until) - 1)}` : [time(since), " to ", time(until)];
}

const place = (line) => h("bdi", `${line.camera}/${line.area} ${DIRECTIONS[line.direction] ?? line.direction ?? ""}`.trim());
const quantity = (line, signDisplay) => `${number(line.quantity, { signDisplay })} ${Math.abs(line.quantity) === 1 ? line.item.slice(0, -1) : line.item}`;
const adjustedPeriod = (line) => (line.is_later ? "This period, since it was closed. A later statement bills it." : periodWords(line));

// Consecutive nights are written as a range.
function nightsOf(dates) {
  const follows = (index) => Date.parse(dates[index]) - Date.parse(dates[index - 1]) === 86_400_000;
  return dates.map((date, index) => (!follows(index) ? `${index ? ", " : ""}${date}` : follows(index + 1) ? "" : ` to ${date}`)).join("");
}

// Every night is dark, so those times are added up.
function unwatchedRows(times) {
  const dim = Object.entries(Object.groupBy(times.filter((one) => one.reason === "dim"), (one) => one.camera));
  return [
    ...times.filter((one) => one.reason !== "dim").map((one) => [h("bdi", one.camera), [time(one.since), " to ", time(one.until)], UNWATCHED[one.reason], duration(one.duration_s)]),
    ...dim.map(([camera, some]) => [h("bdi", camera), count(some.length, "time"), "Darkness or fog", duration(some.reduce((sum, one) => sum + one.duration_s, 0))]),
  ];
}
