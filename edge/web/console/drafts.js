// What was typed into a form and not saved. It is there again when the user returns to that form.

import { notice } from "./dom.js";
import { daemon } from "./status.js";
import { visit } from "./visit.js";

const drafts = new Map();
let openDraft = () => null;

addEventListener("beforeunload", (event) => (drafts.size || openDraft()) && event.preventDefault());
addEventListener("signingout", () => drafts.clear());

// Returns the draft that was kept under this key, if any. `current` gives the form's draft, or null if all is saved.
export function keepDraft(key, current, ...actions) {
  const ownKey = JSON.stringify([daemon.status.user.name, key]);
  const kept = drafts.get(ownKey);
  drafts.delete(ownKey);
  openDraft = current;
  visit.signal.addEventListener("abort", () => {
    openDraft = () => null;
    if (!current()) return;
    drafts.set(ownKey, current());
    notice("Your changes are not saved yet. They wait on that page.", false, ...actions);
  });
  return kept;
}
