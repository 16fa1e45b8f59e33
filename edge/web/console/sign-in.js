// The form that takes the place of every page while nobody is signed in.

import { get, send } from "./api.js";
import { form, h } from "./dom.js";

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
    h("h1", "Sign in"),
    ways.accounts && h("label", "Name", name),
    h("label", "Password", password),
    ways.accounts && ways.shared_password && h("small", "For the shared password, leave the name empty."),
    !ways.accounts && !ways.shared_password && h("small", "There is no account. Add one with ", h("code", "hullprint accounts add"), "."),
    failure,
    h("button.primary", "Sign in"),
  );
}
