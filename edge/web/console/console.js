// Opens the page that the address names, or the sign-in form.

import { account, activity } from "./account.js";
import { alerts } from "./alerts.js";
import { get } from "./api.js";
import { camera } from "./camera.js";
import { fill, h, ignoreSecondClicks } from "./dom.js";
import { setPageTitle, startHeader } from "./header.js";
import { live } from "./live.js";
import { nonVessels } from "./non-vessels.js";
import { empty, showTimeZone } from "./parts.js";
import { passage } from "./passage.js";
import { berths, passages } from "./register.js";
import { review } from "./review.js";
import { isNewSite, settings } from "./settings.js";
import { signInForm } from "./sign-in.js";
import { statement } from "./statement.js";
import { daemon, refreshStatus, startAsking, watchStatus } from "./status.js";
import { traffic } from "./traffic.js";
import { vessel } from "./vessel.js";
import { photograph, vessels } from "./vessels.js";
import { beginVisit, forgetVisits, replaceAddress } from "./visit.js";
import { watchlist } from "./watchlist.js";

// A page takes what follows its name in the address, and a signal that aborts when it is left.
const PAGES = new Map(Object.entries({ live, camera, vessels, photograph, vessel, passage, passages, berths, traffic, statement, review, alerts, watchlist, settings, account, activity, "non-vessels": nonVessels }));

const main = document.querySelector("main");
let shownTo; // the user that the page was drawn for, as JSON
let waitsForDaemon = false;

const isSignedOut = () => daemon.failure?.status === 401;
const currentUser = () => JSON.stringify(daemon.status?.user ?? isSignedOut());

async function show() {
  if (!location.hash && daemon.status && isNewSite(daemon.status)) replaceAddress("#/settings");
  const [, name, argument = ""] = location.hash.split("/");
  const page = PAGES.has(name) ? name : "live";
  const visit = beginVisit();
  const { signal } = visit;
  shownTo = currentUser();
  waitsForDaemon = false;
  for (const link of document.querySelectorAll("header [data-pages]")) {
    link.ariaCurrent = link.dataset.pages.split(" ").includes(page) ? "page" : null;
  }
  const content = await (isSignedOut() ? signInForm() : draw(PAGES.get(page), argument, signal));
  if (signal.aborted) return;
  fill(main, content);
  visit.opening = false;
  setPageTitle(main.querySelector("h1, h3").textContent);
  scrollTo(0, visit.memory.scrollY ?? 0);
  (main.querySelector(".sign-in input") ?? main).focus({ preventScroll: true });
}

async function draw(page, argument, signal) {
  try {
    if (daemon.failure?.status === 0 || !daemon.status) throw daemon.failure;
    await learnTimeZone();
    return await page(decodeURIComponent(argument), signal);
  } catch (error) {
    if (error.status === 0 || error.status >= 500) {
      waitsForDaemon = !signal.aborted;
      return empty("Waiting for the daemon", error.message, " This page opens by itself when it is back.");
    }
    return empty("This page cannot be shown", error.message, " ", h("a", { href: "#/" }, "Go to the cameras"));
  }
}

async function learnTimeZone() {
  if (document.getElementById("time-zone").textContent) return;
  showTimeZone((await get("register")).time_zone ?? undefined);
  refreshStatus(); // the header may show a time
}

function showAgainIfNeeded() {
  if (currentUser() !== shownTo) {
    if (isSignedOut()) forgetVisits();
    show();
  } else if (waitsForDaemon && !daemon.failure) show();
}

history.scrollRestoration = "manual";
addEventListener("click", ignoreSecondClicks, { capture: true });
addEventListener("signedout", () => isSignedOut() || refreshStatus());
startHeader();
await startAsking();
addEventListener("hashchange", () => (isSignedOut() && main.querySelector(".sign-in")) || show());
watchStatus(showAgainIfNeeded);
