// The frame around the pages: which one is shown, the daemon's problems, and signing in.

import { get, poll, send } from "./api.js";
import { camera } from "./camera.js";
import { fill, form, h, refill, reporting } from "./dom.js";
import { live } from "./live.js";
import { empty } from "./parts.js";
import { passage } from "./passage.js";
import { review } from "./review.js";
import { vessel } from "./vessel.js";
import { vessels } from "./vessels.js";
import { watchlist } from "./watchlist.js";

// A page takes what follows its name in the address, and a signal that aborts when it is left.
const PAGES = new Map(Object.entries({ live, camera, vessels, vessel, passage, review, watchlist }));

const main = document.querySelector("main");
const signOut = document.getElementById("sign-out");
let leaving = new AbortController();
let signedOut = false;

async function show() {
  const [, name, argument = ""] = location.hash.split("/");
  const page = PAGES.has(name) ? name : "live";
  const signal = leave();
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.dataset.pages.split(" ").includes(page) ? "page" : null;
  }
  let content;
  try {
    content = await PAGES.get(page)(decodeURIComponent(argument), signal);
  } catch (error) {
    content = empty("This page cannot be shown", error.message, " ", h("a", { href: "#/" }, "Go to the cameras"));
  }
  if (signal.aborted) return;
  fill(main, content);
  document.title = `${main.querySelector("h1, h3").textContent} · Hullprint`;
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
}

function leave() {
  leaving.abort();
  leaving = new AbortController();
  document.querySelector("dialog")?.close();
  return leaving.signal;
}

async function showStatus() {
  if (signedOut) return;
  const status = await get("status").catch((error) => ({ problems: signedOut ? [] : [error.message] }));
  refill(document.getElementById("problems"), status.problems, (all) => all.map((problem) => h("li", problem)));
  document.getElementById("node").textContent = status.node;
  document.getElementById("to-review").textContent = status.to_review || "";
  signOut.hidden = !status.locked;
}

function askToSignIn() {
  if (signedOut && main.querySelector(".sign-in")) return;
  signedOut = signOut.hidden = true;
  leave();
  const signIn = async ({ password }) => {
    await send("POST", "session", { password });
    signedOut = false;
    await Promise.all([showStatus(), show()]);
  };
  const field = h("input", { name: "password", type: "password", autocomplete: "current-password", required: true });
  fill(main, form(".card.sign-in", signIn, h("h1", "Sign in"), h("label", "Password", field), h("button.primary", "Sign in")));
  field.focus();
}

addEventListener("hashchange", show);
addEventListener("signedout", askToSignIn);
addEventListener("changed", showStatus);
signOut.addEventListener("click", reporting(() => send("DELETE", "session").then(askToSignIn)));
poll(showStatus, 2000, new AbortController().signal);
show();
