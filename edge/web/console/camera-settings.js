// Adds, changes and removes cameras. Neither a password nor a stream's path is ever shown again.

import { get, path, send } from "./api.js";
import { ask, confirmed, fill, form, h, NAME_RULE, notice, refill } from "./dom.js";
import { dotted, empty } from "./parts.js";
import { daemon, refreshStatus, watchStatus } from "./status.js";
import { go } from "./visit.js";

const text = (name, attributes) => h("input", { name, autocomplete: "off", autocapitalize: "none", spellcheck: "false", ...attributes });
const secret = (attributes) => h("input", { name: "password", type: "password", autocomplete: "new-password", ...attributes });
const filled = (fields) => Object.fromEntries(Object.entries(fields).filter(([, value]) => value));

// An address without a path is a camera's own, and ONVIF gives its streams.
const isStream = (address) => /^rtsps?:\/\//i.test(address) || /^https?:\/\/[^/]+\/(?!onvif\/|$)/i.test(address);

export async function cameraSettings(signal) {
  const list = h("div.card.rows");
  const none = () => empty("No cameras yet", "Add one by its address, or add a folder into which a camera uploads snapshots.");
  const [{ uploads }, first] = await Promise.all([get("settings"), get("cameras")]);
  let cameras = first;

  function show() {
    const rows = cameras.map((one) => ({ ...one, status: daemon.status?.cameras[one.name]?.status, reason: daemon.status?.cameras[one.name]?.reason }));
    refill(list, rows, (all) => (all.length ? all.map(row) : none()));
  }

  watchStatus(show, signal);
  addEventListener("changed", () => get("cameras").then((now) => show((cameras = now)), () => {}), { signal });
  return h("div.columns", list, h("div.stack", addressForm(), folderForm(uploads)));
}

function row(camera) {
  const { name, source, status, reason } = camera;
  const action = (label, onclick) => h("button.quiet", { onclick: () => onclick(camera), "aria-label": `${label} ${name}` }, label);
  return h(
    "div.row.wraps",
    h("span.words", h("strong", h("a", { href: path`#/settings/picture:${name}` }, name)), h("small", dotted(source, camera.snapshots && "snapshots")), reason && h("small.failure", reason)),
    status && h(`span.chip.${status}`, status),
    camera.added ? [action("Change", change), action("Remove", remove)] : h("small", "in the settings file"),
  );
}

async function add(name, settings) {
  await send("PUT", path`cameras/${name.trim()}?replace=false`, settings);
  await refreshStatus();
  go(path`#/settings/picture:${name.trim()}`);
}

function addressForm() {
  const address = text("address", { required: true, placeholder: "192.168.1.64, or rtsp://…", oninput: () => showStreams([]) });
  const found = h("div.stack", { role: "status" });
  const choice = h("div.fields.within");
  const failure = h("p.failure", { role: "alert" });
  const submit = h("button.primary");
  let streams;

  function showStreams(all) {
    streams = all;
    const options = () => streams.map((one, value) => h("option", { value }, `${one.width} × ${one.height}, ${one.codec} (${one.name})`));
    choice.hidden = !streams.length;
    fill(
      choice,
      streams.length > 0 && h("label", "Stream", h("select", { name: "main" }, options())),
      streams.length > 1 && h("label", "A smaller one to detect in, which saves processor time", h("select", { name: "small" }, h("option", { value: "" }, "None"), options().slice(1))),
    );
    submit.textContent = streams.length || isStream(address.value.trim()) ? "Add the camera" : "Ask it for its streams";
  }

  async function proceed({ name, user, password, main, small }) {
    const typed = address.value.trim();
    failure.textContent = "";
    try {
      if (streams.length || isStream(typed)) {
        return await add(name, filled({ source: streams[main]?.source ?? typed, detect_source: small !== main && streams[small]?.source, user, password }));
      }
      submit.textContent = "Asking…";
      const answer = await send("POST", "onvif/streams", { address: typed, user, password });
      if (typed === address.value.trim()) showStreams(answer);
    } catch (error) {
      failure.textContent = error.message;
      showStreams(streams);
    }
  }

  async function search() {
    fill(found, h("small", "Searching…"));
    const cameras = await send("POST", "onvif/search").finally(() => fill(found));
    const take = (one) => () => {
      address.value = one.address;
      showStreams([]);
      fill(found);
    };
    const none = h("small", "No camera answered. One on another network, or with ONVIF switched off, does not: type its address.");
    fill(found, cameras.length ? cameras.map((one) => h("button", { type: "button", onclick: take(one) }, dotted(h("bdi", one.name || "Camera"), one.address))) : none);
  }

  showStreams([]);
  return form(
    ".card.fields",
    proceed,
    h("div.bar", h("h2", "Add a camera"), h("button.quiet", { type: "button", onclick: search }, "Search the network")),
    found,
    h("label", "Camera's name", text("name", { required: true, placeholder: "such as entrance", ...NAME_RULE })),
    h("label", "Address", address),
    h("div.particulars", h("label", "User", text("user")), h("label", "Password", secret())),
    choice,
    failure,
    h("div.actions", submit),
  );
}

const folderForm = (uploads) =>
  form(
    ".card.fields",
    ({ name, folder }) => add(name, { source: folder.trim() || name.trim(), snapshots: true, follow: true }),
    h("h2", "Add a folder of snapshots"),
    h("label", "Name for its camera", text("name", { required: true, ...NAME_RULE })),
    h("label", "Folder on the daemon's machine", text("folder")),
    h("small", "Its pictures are read, and each new one as it arrives. Left empty, a folder is made in ", h("code", uploads), "."),
    h("div.actions", h("button", "Add the folder")),
  );

async function change({ name, source }) {
  const unchanged = { placeholder: "unchanged" };
  const isFolder = !source.includes("://");

  async function save(fields) {
    const changes = filled({ ...fields, source: fields.source.trim() });
    // The smaller stream belongs to the earlier address.
    const companions = changes.source && (isFolder ? { follow: true } : { detect_source: null });
    await send("PATCH", path`cameras/${name}`, { ...changes, ...companions });
  }

  const fields = isFolder
    ? h("label", "Folder", text("source", { value: source }))
    : [h("label", "URL of its stream", text("source", unchanged)), h("label", "User", text("user", unchanged)), h("label", "Password", secret(unchanged))];
  const content = (close) => form(".stack", (typed) => save(typed).then(() => close(true)), fields, h("div.actions", h("button.primary", "Save")));
  if (await ask(`Change ${name}`, content)) notice("Saved.");
}

async function remove({ name }) {
  if (!(await confirmed(`Remove the camera ${name}?`, "It is no longer watched, and its password is erased. Its passages and areas stay.", "Remove"))) return;
  await send("DELETE", path`cameras/${name}`);
}
