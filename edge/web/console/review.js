// Doubtful decisions, the most useful first. A passage is shown beside all of its candidates, and settled by keys.

import { answerHistory } from "./answer-history.js";
import { get, path, repeat, send } from "./api.js";
import { fill, h, notice, reporting } from "./dom.js";
import { confirmMerge, mergeOutcome } from "./merge.js";
import { bold, candidatePicture, count, dotted, empty, legend, mmsi, numbers, percent, picture, side, title, vesselLink, when } from "./parts.js";
import { visit } from "./visit.js";

const FOLLOW_EVERY_MS = 3000;
const MAX_SKIPPED = 100;
const READING_MS = 700; // a key this soon after someone else has changed the question was meant for the one before

export async function review(_, signal) {
  const { memory } = visit;
  const stage = h("div");
  const consequences = h("div.consequences.for-operator", { "aria-live": "polite" });
  const answers = answerHistory((answer) => oneAtATime(() => undo(answer)));
  let question = null;
  let chosen = new Set();
  let busy = false;
  let latestLoad = 0;
  let replacedAt = -Infinity;
  memory.skipped ??= [];

  const buttons = {
    y: button("button.primary.for-operator", "Y", sayYes),
    n: button("button.for-operator", "N", () => answer([])),
    s: button("button.repeats", "S", skip, "Skip"),
    u: button("button.for-operator", "U", () => undo(answers.latest()), "Undo"),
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

  async function sayYes() {
    const same = question.candidates.filter((one) => chosen.has(one.vessel_id));
    if (needsConfirmation(question, same) && !(await confirmMerge(vesselsToMerge(question, same)))) return;
    await answer(same);
  }

  async function answer(same) {
    const { passage, candidates } = question;
    const ids = (vessels) => vessels.map((one) => one.vessel_id);
    const body = { vessel_id: passage.vessel_id, shown: ids(candidates), same: ids(same) };
    try {
      const { corrections } = await send("POST", path`review/${passage.track_id}/choose`, body);
      const words = same.length ? `It is ${same.map(title).join(" and ")}` : `It is not ${candidates.map(title).join(" or ")}`;
      answers.add({ corrections, trackId: passage.track_id, words });
    } finally {
      await load(passage.track_id);
    }
  }

  async function undo(answered) {
    await answers.undo(answered);
    notice("Undone.");
    await load(answered.trackId);
  }

  async function skip() {
    memory.skipped = [...memory.skipped, question.passage.track_id].slice(-MAX_SKIPPED);
    await load();
  }

  // The question about this track if it still waits, or else the next. After the last, the skipped ones come again.
  async function fetchQuestion(prefer = "") {
    const found = await get(path`review/next?prefer=${prefer}` + memory.skipped.map((one) => path`&skip=${one}`).join(""));
    if (found || !memory.skipped.length) return found;
    memory.skipped = [];
    return fetchQuestion();
  }

  const load = async (prefer) => show(await fetchQuestion(prefer));

  async function follow() {
    if (busy) return;
    const thisLoad = ++latestLoad;
    const now = await fetchQuestion(question?.passage.track_id);
    if (thisLoad !== latestLoad || essence(now) === essence(question)) return;
    if (question) notice("That question has been settled or changed elsewhere.");
    busy = true;
    await show(now);
    busy = false;
    replacedAt = performance.now();
    setTimeout(showButtons, READING_MS + 20);
  }

  async function show(next) {
    enable({});
    question = next;
    memory.trackId = next?.passage.track_id;
    chosen = new Set(next?.candidates.length === 1 ? [next.candidates[0].vessel_id] : []);
    fill(stage, next ? comparison(next, toggle) : nothingToReview());
    fill(consequences);
    await Promise.all([...stage.querySelectorAll("img")].map(loaded));
  }

  function toggle(vesselId, isChosen) {
    if (isChosen) chosen.add(vesselId);
    else chosen.delete(vesselId);
    if (!busy) showButtons();
  }

  function showButtons() {
    if (performance.now() - replacedAt < READING_MS) return;
    const several = question?.candidates.length > 1;
    buttons.y.firstChild.textContent = several ? "Same as ticked" : "Same vessel";
    buttons.n.firstChild.textContent = several ? "None of these" : "Different";
    enable({ y: question && chosen.size, n: question, s: question, u: answers.latest() });
    fill(consequences, question && explain(question, chosen));
  }

  // With ARIA, because a button that is really disabled loses the focus.
  function enable(wanted) {
    for (const [key, one] of Object.entries(buttons)) one.ariaDisabled = String(!wanted[key]);
  }

  function onKey(event) {
    if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
    const key = event.key.toLowerCase();
    const target = buttons[key] ?? stage.querySelector(`[aria-keyshortcuts="${CSS.escape(key)}"]`);
    if (target?.offsetParent) target.click();
  }

  await load(memory.trackId);
  showButtons();
  addEventListener("keydown", onKey, { signal });
  repeat(follow, FOLLOW_EVERY_MS, signal);
  return [h("h1.unseen", "Review"), stage, h("div.answers", consequences, h("div.actions", Object.values(buttons))), answers.element];
}

function loaded(image) {
  image.loading = "eager";
  return image.decode().catch(() => {});
}

// What an answer depends on. A further passage of a candidate does not make it another question.
function essence(question) {
  const vessels = question && [question.vessel, ...question.candidates];
  return JSON.stringify([question?.passage.track_id, vessels?.map((one) => one && [one.vessel_id, one.name, one.registration, one.mmsi])]);
}

// The passage's own vessel, unless that is only a match which the operator is asked to check.
const ownVessel = ({ vessel, candidates }) => (candidates.some((one) => one.vessel_id === vessel?.vessel_id) ? null : vessel);

function vesselsToMerge(question, same) {
  const isOwn = (one) => one.vessel_id === question.vessel?.vessel_id;
  return [ownVessel(question), ...same.filter(isOwn), ...same.filter((one) => !isOwn(one))].filter(Boolean);
}

// Giving a nameless vessel to a known one is what most answers do. Any other merge of a known vessel is asked about first.
function needsConfirmation(question, same) {
  const merging = vesselsToMerge(question, same);
  const known = merging.filter((one) => one.name || one.registration || one.mmsi);
  return merging.length > 1 && (known.length > 1 || known.some((one) => one.vessel_id === question.vessel?.vessel_id));
}

// What tells a vessel from its sisters, beside its title: its numbers, and any other `lines` that were read.
function marks(vessel, lines, heard) {
  const read = lines.map((one) => one.text).filter((text) => text && text !== vessel?.name && text !== vessel?.registration);
  const all = [...(vessel ? numbers(vessel) : []), heard && heard.mmsi !== vessel?.mmsi && `sent ${mmsi(heard.mmsi)}`, ...read.map((text) => ["read “", h("bdi", text), "”"])];
  return all.some(Boolean) && h("span.marks", dotted(...all));
}

function explain(question, chosen) {
  const same = question.candidates.filter((one) => chosen.has(one.vessel_id));
  const merging = vesselsToMerge(question, same);
  const own = ownVessel(question);
  let yes = "Tick each vessel that is the same. If you tick several, they are merged.";
  if (same.length) yes = merging.length > 1 ? mergeOutcome(merging) : ["This becomes a passage of ", bold(same[0]), "."];
  const no = own ? [h("bdi", title(own)), " stays a vessel of its own."] : "This becomes a new vessel.";
  return [h("p", h("strong", "Yes: "), yes), h("p", h("strong", "No: "), no, " The daemon will never merge them.")];
}

function comparison(question, toggle) {
  const { passage, candidates } = question;
  const several = candidates.length > 1;
  const own = ownVessel(question);
  const caption = [
    h("strong", h("a", { href: path`#/passage/${passage.track_id}` }, "This passage"), own && [", enrolled as ", vesselLink(own)]),
    h("small", dotted(passage.camera, when(passage.first_at), own && count(own.sightings, "passage"))),
    marks(own, passage.texts, passage.ais),
  ];

  function candidate(one, index) {
    const onchange = () => toggle(one.vessel_id, box.checked);
    const box = h("input", { type: "checkbox", onchange, "aria-keyshortcuts": index + 1, "aria-label": `It is ${title(one)}` });
    const isMatch = one.vessel_id === passage.vessel_id;
    const facts = dotted(`${percent(one.probability)} likely`, isMatch && "matched by the models", count(one.sightings, "passage"));
    const image = candidatePicture(one);
    const tick = h("span.choice.for-operator", box, h("kbd", index + 1));
    return side(several ? h("label", image, tick) : image, one.seen, h("strong", vesselLink(one)), h("small", facts), marks(one, one.texts));
  }

  const toggleMirror = () => (mirror.firstChild.data = pictures.classList.toggle("unmirrored") ? "Face one way" : "Show unmirrored");
  const mirror = h("button.quiet.repeats", { onclick: toggleMirror, "aria-keyshortcuts": "m" }, "Show unmirrored", h("kbd", { "aria-hidden": "true" }, "M"));
  const pictures = h("div.pair.question", side(picture(passage.track_id, { alt: "This passage" }), passage.seen, caption), candidates.map(candidate));
  pictures.classList.toggle("two-rows", several);
  const heading = h("h2", several ? `Which of these ${candidates.length} vessels is it?` : "Are these one vessel?");
  return [h("div.bar", heading, candidates.some((one) => one.faces_other_way) && mirror), pictures, legend()];
}

const nothingToReview = () =>
  empty("Nothing to review", "Doubtful matches appear here as vessels pass. Your answers teach the next model: run ", h("code", "python -m trainer retrain"), " on a backup of the gallery.");
