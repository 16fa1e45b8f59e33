// The guide from a new installation to the first vessel. Its steps are also where those settings are changed later.

import { newPassword } from "./account.js";
import { get, path, send } from "./api.js";
import { areasOf } from "./camera.js";
import { cameraSettings } from "./camera-settings.js";
import { form, h } from "./dom.js";
import { fleetList } from "./fleet.js";
import { notifications } from "./notifications.js";
import { empty, tabs } from "./parts.js";
import { placement } from "./placement.js";
import { siteSettings } from "./site-settings.js";
import { daemon, watchStatus } from "./status.js";
import { go, replaceAddress } from "./visit.js";

const STEPS = {
  administrator: ["Administrator", administrator],
  cameras: ["Cameras", cameraSettings],
  picture: ["Picture", ofCamera(placement)],
  areas: ["Lines and berths", ofCamera(areasOf)],
  notifications: ["Notifications", notifications],
  site: ["Time and privacy", siteSettings],
  fleet: ["Fleet list", fleetList],
};

export const isNewSite = ({ user, cameras, vessels }) => user.role === "administrator" && !Object.keys(cameras).length && !vessels;

// The address names the step, and after a colon its camera.
export async function settings(place, signal) {
  if (daemon.status.user.role !== "administrator") return empty("Settings are for administrators", "Ask one to make the change, or to change your role.");
  const [asked, ...cameraName] = place.split(":");
  const step = Object.hasOwn(STEPS, asked) ? asked : daemon.status.locked ? "cameras" : "administrator";
  if (step !== asked) replaceAddress(`#/settings/${step}`);
  const camera = cameraName.join(":");
  const address = (name) => `#/settings/${name}` + (camera && path`:${camera}`);
  const names = Object.keys(STEPS);
  const links = names.map((name) => h("a", { href: address(name), "aria-current": name === step && "step" }, STEPS[name][0]));

  async function markDone() {
    const done = await stepsDone();
    names.forEach((name, index) => links[index].classList.toggle("done", Boolean(done[name])));
  }

  const [content] = await Promise.all([STEPS[step][1](signal, camera, step), markDone()]);
  let online;
  watchStatus(({ status }) => online !== (online = JSON.stringify(onlineCameras(status))) && markDone().catch(() => {}), signal);
  addEventListener("changed", () => markDone().catch(() => {}), { signal });
  const next = names[names.indexOf(step) + 1];
  return [
    h("h1", isNewSite(daemon.status) ? "Set up Hullprint" : "Settings"),
    h("ol.steps", { "aria-label": "Steps" }, links.map((link) => h("li", link))),
    content,
    h("div.actions.onward", next ? h("a.button", { href: address(next) }, `Next: ${STEPS[next][0]}`) : h("a.button", { href: "#/" }, "Go to the live page")),
  ];
}

const onlineCameras = (status) => Object.entries(status?.cameras ?? {}).filter(([, one]) => one.status === "online").map(([name]) => name);

async function stepsDone() {
  const [site, register, fleet] = await Promise.all([get("settings"), get("register"), get("fleet?limit=1")]);
  return {
    administrator: daemon.status.locked,
    cameras: Object.keys(daemon.status.cameras).length,
    picture: onlineCameras(daemon.status).length,
    areas: register.cameras.some((one) => Object.keys(one.lines).length + one.zones.length),
    notifications: site.notify.length,
    site: site.time_zone,
    fleet: fleet.length,
  };
}

function ofCamera(content) {
  return async (signal, asked, step) => {
    const names = Object.keys(daemon.status.cameras);
    if (!names.length) return empty("No camera yet", h("a", { href: "#/settings/cameras" }, "Add one"), " first.");
    const camera = names.includes(asked) ? asked : names[0];
    const choice = tabs(...names.map((name) => [path`#/settings/${step}:${name}`, name, name === camera]));
    return [names.length > 1 && h("div.bar", choice), await content(camera, signal)];
  };
}

function administrator() {
  if (daemon.status.locked) return h("p.card.fields.narrow", h("span", "Everyone has to sign in. Give your colleagues ", h("a", { href: "#/account" }, "accounts"), " of their own."));
  const failure = h("p.failure", { role: "alert" });

  async function add({ name, password, repeated }) {
    failure.textContent = password === repeated ? "" : "The two passwords differ.";
    if (failure.textContent) return;
    try {
      await send("POST", "accounts", { name, password, role: "administrator" });
    } catch (error) {
      return (failure.textContent = error.message);
    }
    await send("POST", "session", { name, password });
    go("#/settings/cameras");
  }

  return form(
    ".card.fields.narrow",
    add,
    h("h2", "Make the administrator"),
    h("small", "From then on everyone has to sign in, and the console can say who did what."),
    h("label", "Name", h("input", { name: "name", required: true, maxlength: 64, autocomplete: "username", autocapitalize: "none" })),
    h("label", "Password", newPassword()),
    h("label", "Repeat it", newPassword("repeated")),
    failure,
    h("div.actions", h("button.primary", "Make the administrator")),
  );
}
