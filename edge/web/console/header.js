// What every page shows: open alerts, the daemon's problems, the badges, and the tab's title.

import { acknowledge } from "./alerts.js";
import { path } from "./api.js";
import { h, refill, reporting } from "./dom.js";
import { count, dotted, picture, timeZoneWords, title, when } from "./parts.js";
import { allowSound, isSoundBlocked, soundAlarm, wantSound, wantsSound } from "./sound.js";
import { daemon, watchStatus } from "./status.js";

const REPEAT_ALARM_MS = 30000;
const byId = (id) => document.getElementById(id);
let pageTitle = "";
let alarm = { number: 0, at: -Infinity };

export function startHeader() {
  watchStatus(showStatus);
  // For whatever else sticks to the top.
  new ResizeObserver(() => document.body.style.setProperty("--banners", `${byId("banners").offsetHeight}px`)).observe(byId("banners"));
  byId("sound").addEventListener("click", reporting(toggleSound));
  const allow = () => allowSound().then(showSound);
  addEventListener("click", allow);
  addEventListener("keydown", allow);
  allow();
}

export function setPageTitle(text) {
  pageTitle = text;
  showTitle();
}

function showStatus({ status, failure, answeredAt }) {
  const lost = failure && failure.status !== 401;
  document.body.classList.toggle("lost", Boolean(lost));
  document.body.dataset.role = status?.user.role ?? "";
  const since = answeredAt && [" What you see is from ", when(answeredAt.toISOString()), ", and new alerts are not shown."];
  refill(byId("problems"), lost ? failure.message : (status?.problems ?? []), (problems) =>
    lost ? h("li", h("strong", problems), since) : problems.map((one) => h("li", one)),
  );
  refill(byId("alert"), [status?.latest_open_alert, status?.open_alerts, timeZoneWords()], alertBanner);
  byId("node").textContent = status?.node;
  byId("to-review").textContent = badge(status?.questions);
  byId("open-alerts").textContent = badge(status?.open_alerts);
  byId("user").textContent = status && !status.user.name.startsWith("(") ? status.user.name : "Account";
  showTitle();
  showSound();
  // Someone who relies on the sound must also hear when alerts can no longer arrive.
  const isCutOff = lost && answeredAt && Date.now() - answeredAt > REPEAT_ALARM_MS;
  if (isCutOff || status?.latest_open_alert) raiseAlarm(status?.latest_open_alert?.number ?? 0);
}

const badge = (number) => (number > 99 ? "99+" : number || "");

function showTitle() {
  const alerts = daemon.status?.open_alerts;
  const lost = daemon.failure && daemon.failure.status !== 401;
  document.title = dotted(lost && "⚠ No connection", alerts && `⚠ ${count(alerts, "alert")}`, pageTitle, "Hullprint").join("");
}

function alertBanner([alert, open]) {
  if (!alert) return null;
  const words = h("span.words", h("strong", "Alert: ", h("bdi", title(alert))), h("span", dotted(h("bdi", alert.reason), alert.camera, when(alert.at))));
  return [
    h("a", { href: path`#/passage/${alert.track_id}` }, picture(alert.track_id), words),
    open > 1 && h("a.others", { href: "#/alerts" }, `${(open - 1).toLocaleString("en")} more`),
    h("button.for-operator", { onclick: () => acknowledge(alert) }, "Acknowledge"),
  ];
}

// For each new alert, and again while any is open.
function raiseAlarm(number) {
  if (number <= alarm.number && performance.now() - alarm.at < REPEAT_ALARM_MS) return;
  alarm = { number: Math.max(number, alarm.number), at: performance.now() };
  soundAlarm();
}

async function toggleSound() {
  if (!isSoundBlocked()) wantSound(!wantsSound());
  await allowSound();
  showSound();
  soundAlarm(); // so that the volume can be checked
}

function showSound() {
  byId("sound").textContent = isSoundBlocked() ? "Press to allow sound" : `Sound ${wantsSound() ? "on" : "off"}`;
  byId("sound").classList.toggle("blocked", isSoundBlocked());
}
