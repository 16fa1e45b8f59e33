// Asks the daemon for its status, also while the tab is hidden, and tells whoever listens.

import { get } from "./api.js";

const ANSWER_WITHIN_MS = 5000;
const changes = new EventTarget();
let asking = 0;
let latestQuestion = 0;

export const daemon = {
  status: null, // the last answer
  answeredAt: null,
  failure: null, // why the last question got no answer. `status` is then out of date
  isWatched: false, // this page has shown alerts, and nobody has signed out of it
};

// Calls `listener` now, and after each question until `signal` aborts.
export function watchStatus(listener, signal) {
  changes.addEventListener("change", () => listener(daemon), { signal });
  listener(daemon);
}

export async function refreshStatus() {
  const question = ++latestQuestion;
  asking += 1;
  const outcome = await get("status?brief=true", ANSWER_WITHIN_MS).then(
    (status) => ({ status, answeredAt: new Date(), failure: null }),
    (failure) => (failure.status === 401 ? { status: null, failure } : { failure }),
  );
  asking -= 1;
  if (question !== latestQuestion) return;
  if (outcome.status && !daemon.status) daemon.isWatched = true;
  Object.assign(daemon, outcome);
  changes.dispatchEvent(new Event("change"));
}

export function startAsking() {
  new Worker(new URL("ticker.js", import.meta.url)).onmessage = () => asking || refreshStatus();
  addEventListener("changed", refreshStatus);
  addEventListener("signingout", () => (daemon.isWatched = false));
  return refreshStatus();
}
