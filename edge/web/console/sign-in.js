// The form that takes the place of every page while nobody is signed in.

import { get, send } from "./api.js";
import { form, h } from "./dom.js";
import { soundAlarm } from "./sound.js";
import { daemon, watchStatus } from "./status.js";

const REPEAT_ALARM_MS = 30000;
let alarmedAt = -Infinity;

// Someone who relies on this screen must notice that alerts no longer reach it.
const isCutOff = () => daemon.isWatched && daemon.failure?.status === 401;

watchStatus(() => {
  if (!isCutOff() || performance.now() - alarmedAt < REPEAT_ALARM_MS) return;
  alarmedAt = performance.now();
  soundAlarm();
});

export async function signInForm() {
  const ways = await get("session").catch(() => ({ accounts: true, shared_password: true }));
  const failure = h("p.failure", { role: "alert" });
  const name = h("input", { name: "name", autocomplete: "username", autocapitalize: "none", required: !ways.shared_password });
  const password = h("input", { name: "password", type: "password", autocomplete: "current-password", required: true });

  async function signIn(fields) {
    failure.textContent = "";
    try {
      await send("POST", "session", fields);
    } catch (error) {
      failure.textContent = error.message;
      password.select();
    }
  }

  return form(
    ".card.sign-in",
    signIn,
    h("h1", isCutOff() ? "⚠ Signed out" : "Sign in"),
    isCutOff() && h("p.failure", { role: "alert" }, "Your session has ended. This screen shows no alerts until you sign in again."),
    ways.accounts && h("label", "Name", name),
    h("label", "Password", password),
    ways.accounts && ways.shared_password && h("small", "For the shared password, leave the name empty."),
    !ways.accounts && !ways.shared_password && h("small", "There is no account. Add one with ", h("code", "hullprint accounts add"), "."),
    failure,
    h("button.primary", "Sign in"),
  );
}
