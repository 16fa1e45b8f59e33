// A day's questions. Each shows a vessel above a grid of look-alikes: mark the exceptions, and one key answers for the rest.

import { answerHistory } from "./answer-history.js";
import { get, path, repeat, send } from "./api.js";
import { fill, h, notice, reporting } from "./dom.js";
import { grid } from "./grid.js";
import { confirmMerge } from "./merge.js";
import { count, empty } from "./parts.js";
import { refreshStatus } from "./status.js";
import { visit } from "./visit.js";

const FOLLOW_EVERY_MS = 3000;
const READING_MS = 700; // a key this soon after someone else has changed the question was meant for the one before
// For one tile, for several, and for those that are not marked.
const LABELS = { y: ["Same vessel", "All are it", "The rest are it"], n: ["Different", "None is it", "The rest are not"], s: ["Can't tell", "Can't tell", "Can't tell the rest"] };

export async function review(_, signal) {
  const { memory } = visit;
  const stage = h("div");
  const consequences = h("p.consequences.for-operator", { "aria-live": "polite" });
  const answers = await answerHistory((answer) => oneAtATime(() => undo(answer)));
  let shown = null; // the grid
  let busy = false;
  let latestLoad = 0;
  let replacedAt = -Infinity;

  const buttons = {
    y: button("button.primary", "Y", () => answer(true)),
    n: button("button", "N", () => answer(false)),
    s: button("button", "S", () => answer(null)),
    u: button("button", "U", () => undo(answers.latest()), "Undo"),
  };

  function button(selector, key, action, name = "") {
    const onclick = ({ currentTarget }) => currentTarget.ariaDisabled === "true" || oneAtATime(action);
    return h(selector, { onclick, "aria-keyshortcuts": key }, h("span", name), h("kbd", { "aria-hidden": "true" }, key));
  }

  // A key that is pressed before the next question is up must not answer it.
  async function oneAtATime(action) {
    if (busy || performance.now() - replacedAt < READING_MS) return;
    busy = true;
    latestLoad += 1;
    enable({});
    await reporting(action)();
    busy = false;
    showButtons();
  }

  async function answer(rest) {
    const { vessel, tiles } = shown.question;
    const all = tiles.map((tile) => ({ track_id: tile.track_id, vessel_id: tile.vessel_id, same: shown.marks.get(tile) ?? rest }));
    // Giving nameless ids to a vessel is what most answers do. A merge that may lose a name or a number is asked about first.
    const known = tiles.filter((tile, index) => all[index].same && (tile.vessel?.name || tile.vessel?.registration || tile.vessel?.mmsi));
    if (known.length && !(await confirmMerge([vessel, ...(await Promise.all(known.map((one) => get(path`vessels/${one.vessel_id}`))))]))) return;
    try {
      const given = await send("POST", path`review/question/${vessel.vessel_id}`, { answers: all });
      answers.add({ given, vesselId: vessel.vessel_id, trackId: vessel.pictured_by, counts: [true, false, null].map((kind) => all.filter((one) => one.same === kind).length) });
    } catch (error) {
      if (error.status === 409) await load(vessel.vessel_id);
      throw error;
    }
    await load();
  }

  async function undo(answered) {
    await answers.undo(answered);
    notice("Undone.");
    await load(answered.vesselId);
  }

  const fetchQuestion = (prefer = "") => get(path`review/question?prefer=${prefer}&more=${Boolean(memory.more)}`);

  async function load(prefer) {
    await show(await fetchQuestion(prefer));
    refreshStatus();
  }

  // A grid that is being marked stays. If it is out of date, its answer is refused.
  async function follow() {
    if (busy || shown?.marks.size) return;
    const thisLoad = ++latestLoad;
    const now = await fetchQuestion(shown?.question.vessel.vessel_id);
    if (thisLoad !== latestLoad || shown?.marks.size || stillHolds(shown?.question, now.question)) return;
    if (shown) notice("That question has been settled or changed elsewhere.");
    busy = true;
    await show(now);
    busy = false;
    replacedAt = performance.now();
    setTimeout(showButtons, READING_MS + 20);
  }

  async function show(day) {
    enable({});
    shown = day.question && grid(day.question, day.left_today, () => busy || showButtons());
    memory.vesselId = day.question?.vessel.vessel_id;
    const goOn = () => oneAtATime(() => ((memory.more = true), load()));
    fill(stage, shown?.element ?? done(day, goOn));
    if (!visit.opening) scrollTo(0, 0);
    await Promise.all([...stage.querySelectorAll("img")].map(loaded));
  }

  function showButtons() {
    if (performance.now() - replacedAt < READING_MS) return;
    const form = shown?.marks.size ? 2 : Number(shown?.question.tiles.length > 1);
    const isAllMarked = shown?.marks.size === shown?.question.tiles.length;
    for (const [key, labels] of Object.entries(LABELS)) {
      buttons[key].firstChild.textContent = isAllMarked && key === "y" ? "Save" : labels[form];
      buttons[key].hidden = !shown || (isAllMarked && key !== "y");
    }
    enable({ y: shown, n: shown, s: shown, u: answers.latest() });
    fill(consequences, shown && "The same become one vessel. The others are never merged with it.");
  }

  // With ARIA, because a button that is really disabled loses the focus.
  function enable(wanted) {
    for (const [key, one] of Object.entries(buttons)) one.ariaDisabled = String(!wanted[key]);
  }

  function onKey(event) {
    if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
    const key = event.key.toLowerCase();
    if (buttons[key]?.offsetParent) buttons[key].click();
    else if (!busy) shown?.press(key);
  }

  await show(await fetchQuestion(memory.vesselId));
  showButtons();
  addEventListener("keydown", onKey, { signal });
  repeat(follow, FOLLOW_EVERY_MS, signal);
  return [h("h1.unseen", "Review"), stage, h("div.answers.for-operator", consequences, h("div.actions", Object.values(buttons))), answers.element];
}

function loaded(image) {
  image.loading = "eager";
  return image.decode().catch(() => {});
}

// Further look-alikes, or a change of their order, do not make it another question.
function stillHolds(shown, now) {
  if (!shown || !now) return shown == now;
  const who = (vessel) => JSON.stringify([vessel?.vessel_id, vessel?.name, vessel?.registration, vessel?.mmsi]);
  const key = (tile) => (tile.vessel ? who(tile.vessel) : tile.track_id);
  return who(shown.vessel) === who(now.vessel) && shown.tiles.every((tile) => now.tiles.some((one) => key(one) === key(tile)));
}

function done({ answered_today: answered, open }, goOn) {
  if (open) return empty("Done for today", `${count(answered, "question")} answered. The ${count(open, "other")} would change less, and can wait. `, h("button.quiet", { onclick: goOn }, "Go on anyway"));
  return empty(answered ? "Done for today" : "Nothing to review", "Nothing is left that the pictures could settle. Questions appear here as vessels pass.");
}
