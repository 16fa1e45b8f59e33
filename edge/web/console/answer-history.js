// The review answers that were given in this tab. They are kept through links and reloads, so that they can be undone.

import { send } from "./api.js";
import { fill, h } from "./dom.js";
import { picture } from "./parts.js";
import { daemon } from "./status.js";

const MAX_KEPT = 100;
const MAX_SHOWN = 5;

// `onUndo` is called with the answer whose button was pressed.
export function answerHistory(onUndo) {
  const key = `hullprint-answers-${location.pathname}-${daemon.status.user.name}`;
  const element = h("section.history");
  let answers = JSON.parse(sessionStorage.getItem(key) ?? "[]"); // the latest first

  function set(all) {
    answers = all.slice(0, MAX_KEPT);
    sessionStorage.setItem(key, JSON.stringify(answers));
    fill(element, answers.length > 0 && [h("h2", "Your last answers"), h("div.card.rows", answers.slice(0, MAX_SHOWN).map(row))]);
  }

  const drop = (answer) => set(answers.filter((one) => one !== answer));

  function row(answer) {
    return h(
      "div.row",
      picture(answer.trackId),
      h("span.words", h("bdi", answer.words)),
      h("button.quiet", { onclick: () => onUndo(answer), "aria-label": `Undo: ${answer.words}` }, "Undo"),
    );
  }

  async function undo(answer) {
    await send("POST", "corrections/undo", { numbers: answer.corrections }).catch((error) => {
      if (error.status !== 404) throw error;
      drop(answer);
      throw new Error("That answer has been undone elsewhere, or its vessel has been forgotten.");
    });
    drop(answer);
  }

  set(answers);
  return { element, undo, add: (answer) => set([answer, ...answers]), latest: () => answers[0] };
}
