// The site's time zone, and how long it remembers a vessel.

import { get, send } from "./api.js";
import { confirmed, form, h, notice } from "./dom.js";
import { count, showTimeZone } from "./parts.js";

export async function siteSettings() {
  const site = await get("settings");
  const fieldsOf = (name, ...fields) => (site.fixed.includes(name) ? [h("fieldset.fields.within", { disabled: true }, fields), h("small", "The settings file decides this.")] : [...fields, h("div.actions", h("button.primary", "Save"))]);
  const zone = site.time_zone ?? Intl.DateTimeFormat().resolvedOptions().timeZone;
  const zones = [...new Set(["UTC", zone, ...Intl.supportedValuesOf("timeZone")])].sort();

  async function saveZone(fields) {
    await send("PATCH", "settings", fields);
    showTimeZone(fields.time_zone);
    notice("Saved.");
  }

  async function saveDays({ days }) {
    const consequence = `Each vessel that has not been seen for ${count(Number(days), "day")} is erased for good, starting now. Its name, passages, crossings and pictures go with it.`;
    if (days && !(await confirmed("Forget vessels that stay away?", consequence, "Forget them"))) return;
    await send("PATCH", "settings", { vessel_days: days ? Number(days) : null });
    notice("Saved.");
  }

  const zoneField = h("label", "Time zone", h("select", { name: "time_zone" }, zones.map((one) => h("option", { selected: one === zone }, one))));
  const daysField = h("label", "Forget a vessel that has not been seen for this many days", h("input", { name: "days", type: "number", min: 1, max: 36500, value: site.vessel_days, placeholder: "never" }));
  return h(
    "div.pair",
    form(".card.fields", saveZone, h("h2", "Time"), h("small", "The register's days, and the times on every page.", !site.time_zone && " Until you save one, it is that of the daemon's machine."), fieldsOf("time_zone", zoneField)),
    form(
      ".card.fields",
      saveDays,
      h("h2", "Privacy"),
      h("small", "Keep vessels for longer than you need to bill them. To black out windows or a footpath, draw a privacy area under ", h("a", { href: "#/settings/areas" }, "Lines and berths"), "."),
      fieldsOf("vessel_days", daysField),
    ),
  );
}
