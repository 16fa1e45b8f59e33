// Where alerts are sent. A URL holds a password or a topic, so it is never shown again.

import { ALERT_KINDS } from "./alerts.js";
import { get, path, poll, send } from "./api.js";
import { ask, confirmed, form, h, NAME_RULE, notice, refill } from "./dom.js";
import { dotted, empty } from "./parts.js";

const route = (name) => path`settings/notify/${name}`;

export async function notifications(signal) {
  const list = h("div.card.rows");
  const none = () => empty("No notifications yet", "An alert, such as for a vessel on the watchlist, can go to a phone, a chat, a mailbox or a webhook.");
  const refresh = async () => refill(list, (await get("settings")).notify, (all) => (all.length ? all.map(row) : none()));
  await poll(refresh, 3000, signal);
  addEventListener("changed", () => refresh().catch(() => {}), { signal });

  async function add({ name }, element) {
    await send("PUT", `${route(name.trim())}?replace=false`, settingsIn(element));
    element.reset();
    notice("Added. Send a test to see that it arrives.");
  }

  const addForm = form(
    ".card.fields",
    add,
    h("h2", "Add a notification"),
    h("label", "Name", h("input", { name: "name", required: true, autocomplete: "off", placeholder: "such as duty phone", ...NAME_RULE })),
    fields({ alerts: Object.keys(ALERT_KINDS), picture: true }),
    h("div.actions", h("button.primary", "Add")),
  );
  return h("div.columns", list, addForm);
}

function fields({ name, alerts, picture }) {
  const check = (field, value, checked, label) => h("label.check", h("input", { type: "checkbox", name: field, value, checked }), label);
  const examples = ["ntfys://HOST/TOPIC", "mailtos://USER:PASSWORD@HOST?to=ADDRESS", "tgram://TOKEN/CHAT", "jsons://HOST/PATH"];
  return [
    h("label", "URL", h("input", { name: "url", required: !name, placeholder: name && "unchanged", autocomplete: "off", autocapitalize: "none", spellcheck: "false" })),
    h("small", "Any URL of the apprise library, such as ", dotted(...examples.map((one) => h("code", one)))),
    h("fieldset", h("legend", "Alerts to send"), Object.entries(ALERT_KINDS).map(([kind, label]) => check("alerts", kind, alerts.includes(kind), label))),
    check("picture", "yes", picture, "With the vessel's picture"),
  ];
}

function settingsIn(element) {
  const data = new FormData(element);
  return { url: data.get("url").trim() || undefined, alerts: data.getAll("alerts"), picture: data.has("picture") };
}

function row(one) {
  const { name } = one;

  async function test() {
    notice("Sending…");
    await send("POST", `${route(name)}/test`);
    notice(`${name} has taken the test message.`);
  }

  async function change() {
    const save = (close) => (_, element) => send("PUT", route(name), settingsIn(element)).then(() => close(true));
    if (await ask(`Change ${name}`, (close) => form(".fields.within", save(close), fields(one), h("div.actions", h("button.primary", "Save"))))) notice("Saved.");
  }

  async function remove() {
    if (await confirmed(`Remove ${name}?`, "It gets no more alerts, not even those that wait for it. Its URL is erased.", "Remove")) await send("DELETE", route(name));
  }

  const kinds = one.alerts.length === Object.keys(ALERT_KINDS).length ? "all alerts" : one.alerts.map((kind) => ALERT_KINDS[kind]).join(", ") || "no alerts";
  const action = (label, onclick) => h("button.quiet", { onclick, "aria-label": `${label}: ${name}` }, label);
  return h(
    "div.row.wraps",
    h("span.words", h("strong", h("bdi", name)), h("small", dotted(one.service, kinds, one.cameras.join(", "))), one.problem && h("small.failure", one.problem)),
    action("Send a test", test),
    one.added ? [action("Change", change), action("Remove", remove)] : h("small", "in the settings file"),
  );
}
