// The review answers that were given in this tab. They are kept through links and reloads, so that they can be undone.
// Only ids are kept: a name is looked up, so it goes when its vessel is forgotten.

import { get, path, repeat, send } from "./api.js";
import { h, refill } from "./dom.js";
import { dotted, picture, title } from "./parts.js";
import { daemon } from "./status.js";
import { visit } from "./visit.js";

const MAX_KEPT = 100;
const MAX_SHOWN = 5;
const FOLLOW_EVERY_MS = 3000;

// `onUndo` is called with the answer whose button was pressed.
export async function answerHistory(onUndo) {
  const key = `hullprint-grids-${location.pathname}-${daemon.status.user.name}`;
  const element = h("section.history");
  const { signal } = visit;
  let answers = JSON.parse(sessionStorage.getItem(key) ?? "[]"); // the latest first

  async function show() {
    const latest = answers.slice(0, MAX_SHOWN);
    const nameOf = (answer) => get(path`vessels/${answer.vesselId}`).then(title, (error) => (error.status === 404 ? null : Promise.reject(error)));
    const names = await Promise.all(latest.map(nameOf));
    if (latest.some((one, index) => one !== answers[index])) return;
    refill(element, [latest, names], () => latest.length > 0 && [h("h2", "Your last answers"), h("div.card.rows", latest.map((one, index) => row(one, names[index])))]);
  }

  function set(all) {
    answers = all.slice(0, MAX_KEPT);
    sessionStorage.setItem(key, JSON.stringify(answers));
    show().catch(() => {});
  }

  function row(answer, name) {
    const [same, other, open] = answer.counts;
    const words = h("span.words", h("bdi", name ?? "A forgotten vessel"), h("small", dotted(same && `${same} the same`, other && `${other} set apart`, open && `${open} left open`)));
    return h("div.row", picture(name && answer.trackId), words, name && h("button.quiet", { onclick: () => onUndo(answer), "aria-label": `Undo: ${name}` }, "Undo"));
  }

  async function undo(answer) {
    const drop = () => set(answers.filter((one) => one !== answer));
    await send("POST", "review/answers/undo", answer.given).catch((error) => {
      if (error.status !== 404) throw error;
      drop();
      throw new Error("That answer has been undone elsewhere, or its vessel has been forgotten.");
    });
    drop();
  }

  await show();
  repeat(show, FOLLOW_EVERY_MS, signal);
  return { element, undo, add: (answer) => set([answer, ...answers]), latest: () => answers[0] };
}
