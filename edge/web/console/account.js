// The user's own account; and for administrators, all accounts and the activity log.

import { get, path, send } from "./api.js";
import { ask, confirmed, form, h, notice } from "./dom.js";
import { paged } from "./list.js";
import { dotted, empty, person, tabs, when } from "./parts.js";
import { daemon } from "./status.js";

const ROLES = {
  viewer: "sees everything, and changes nothing",
  operator: "also acknowledges alerts, reviews, corrects vessels and edits the watchlist",
  administrator: "also changes the settings, areas and accounts",
};

export const newPassword = (name = "password") => h("input", { name, type: "password", autocomplete: "new-password", minlength: 8, required: true });
const roleOptions = (chosen) => Object.keys(ROLES).map((role) => h("option", { selected: role === chosen }, role));
const pages = (open) => tabs(["#/account", "Accounts", open === "account"], ["#/activity", "Activity", open === "activity"]);

export async function account() {
  const { user, locked } = daemon.status;
  const isAdministrator = user.role === "administrator";
  const own = h(
    "div.card.fields",
    locked
      ? h("p", "Signed in as ", h("strong", person(user.name)), `, with the role ${user.role}.`)
      : h("p", "This console needs no sign-in, so it cannot say who did what. Add an administrator to change that."),
    locked && h("div.actions", h("button", { onclick: () => send("DELETE", "session") }, "Sign out"), !user.name.startsWith("(") && h("button", { onclick: changePassword }, "Change password")),
  );
  if (!isAdministrator) return [h("h1", "Account"), h("div.narrow", own)];
  const [list, addForm] = await allAccounts(locked);
  return [h("div.bar", h("h1", "Accounts"), pages("account")), h("div.columns", h("div.stack", own, list), addForm)];
}

async function changePassword() {
  const old = h("input", { name: "old_password", type: "password", autocomplete: "current-password", required: true, autofocus: true });
  const fields = [h("label", "Old password", old), h("label", "New password", newPassword())];
  await askAndSend("Change your password", fields, (body) => send("PUT", "password", body));
}

async function askAndSend(heading, fields, save) {
  const content = (close) => form(".stack", (body) => save(body).then(() => close(true)), fields, h("div.actions", h("button.primary", "Save")));
  if (await ask(heading, content)) notice("Saved. Other browsers have to sign in again.");
}

async function allAccounts(locked) {
  const load = async (last) => (last ? [] : get("accounts"));
  const list = await paged("div.card.rows", load, row, empty("No accounts", "Give each person their own, so that the log can say who did what."));

  function row({ name, role }) {
    const route = path`accounts/${name}`;

    // An arrow key changes a list's value at once, so choosing a role does not save it.
    const roles = h("select", { onchange: () => (save.hidden = roles.value === role), "aria-label": `Role of ${name}` }, roleOptions(role));
    const save = h("button.primary", { onclick: changeRole, hidden: true, "aria-label": `Save ${name}'s role` }, "Save");

    async function changeRole() {
      await send("PATCH", route, { role: roles.value });
      notice("Saved.");
      await list.refresh();
    }

    async function remove() {
      if (!(await confirmed(`Remove the account ${name}?`, "It is signed out at once. What it has done stays in the log.", "Remove"))) return;
      await send("DELETE", route);
      await list.refresh();
    }

    const setPassword = () => askAndSend(`A new password for ${name}`, h("label", "New password", newPassword()), (body) => send("PATCH", route, body));
    return h(
      "div.row.wraps",
      h("strong.words", h("bdi", name)),
      roles,
      save,
      h("button.quiet", { onclick: setPassword, "aria-label": `New password for ${name}` }, "New password"),
      h("button.quiet", { onclick: remove, "aria-label": `Remove ${name}` }, "Remove"),
    );
  }

  async function add(fields, element) {
    await send("POST", "accounts", fields);
    element.reset();
    notice(`Added ${fields.name}.`);
    // The first account locks the console, so its maker is signed in to it.
    await (locked ? list.refresh() : send("POST", "session", { name: fields.name, password: fields.password }));
  }

  const addForm = form(
    ".card.fields",
    add,
    h("h2", "Add an account"),
    h("label", "Name", h("input", { name: "name", required: true, maxlength: 64, autocomplete: "off" })),
    h("label", "Password", newPassword()),
    h("label", "Role", h("select", { name: "role" }, roleOptions(locked ? "operator" : "administrator"))),
    Object.entries(ROLES).map(([role, rights]) => h("small", h("strong", role), ` ${rights}.`)),
    h("div.actions", h("button.primary", "Add")),
  );
  return [list, addForm];
}

export async function activity(by) {
  const load = (last, limit) => get(path`activity?by=${by}&limit=${limit}` + (last ? path`&before=${last.number}` : ""));
  const row = (one) =>
    h(
      "div.row",
      { tabindex: -1 },
      h("span.words", h("bdi", { title: one.request }, one.summary || one.request), h("small", dotted(h("a", { href: path`#/activity/${one.by}` }, person(one.by)), when(one.at)))),
    );
  const list = await paged("div.card.rows", load, row, empty("No activity yet", "Each change through the console or its API is listed here."));
  return [h("div.bar", h("h1", "Activity", by && [" of ", person(by)]), pages("activity")), list];
}
