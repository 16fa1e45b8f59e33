// A camera's picture, with its vessels and its areas over it. A picture that is not live is dimmed, and shows its age.

import { get, path, poll } from "./api.js";
import { fill, h, refill } from "./dom.js";
import { areaShape, label, share } from "./overlay.js";
import { dotted, duration, NO_ID_REASONS, title, when } from "./parts.js";
import { daemon } from "./status.js";

const REFRESH_MS = 500;
const VERDICTS = { matched: "recognised", new: "new", uncertain: "uncertain" };

// `areasOf` takes the camera's areas, and returns those to draw.
export async function scene(camera, signal, areasOf = (areas) => areas) {
  const image = h("img", { alt: `The view of ${camera}`, hidden: true, onload: drawAreas });
  const waiting = h("p.waiting");
  const areas = h("div.layer.areas");
  const boxes = h("div.layer.boxes");
  const age = h("span.age");
  const whole = h("div.scene", image, waiting, areas, boxes, age);
  let latest = { areas: [] };
  let receivedAt;
  let aspect = 16 / 9;

  async function refresh() {
    latest = await get(path`cameras/${camera}`);
    receivedAt = Date.now(); // unlike performance.now(), it goes on while a laptop sleeps
    if (latest.picture) image.src = `data:image/jpeg;base64,${latest.picture}`;
    image.hidden = !latest.picture;
    waiting.hidden = Boolean(latest.picture);
    drawAreas();
    moveBoxes(boxes, latest.tracks);
    showAge();
  }

  function drawAreas() {
    aspect = image.naturalWidth / image.naturalHeight || aspect;
    refill(areas, [areasOf(latest.areas), aspect], ([all]) => all.map((one) => areaShape(one, aspect)));
  }

  // On a timer of its own, because a request to a daemon that hangs does not return.
  function showAge() {
    const { status, reason } = daemon.status?.cameras[camera] ?? {};
    waiting.textContent = reason ?? (status === "online" ? "Waiting for its first picture." : "Connecting…");
    if (!latest.picture) return fill(age);
    const ageS = latest.age_s + (Date.now() - receivedAt) / 1000;
    const isOnline = !daemon.failure && status === "online";
    const isSnapshot = latest.live_for_s === null;
    const isStale = !isOnline || (!isSnapshot && ageS > latest.live_for_s);
    whole.classList.toggle("stale", isStale);
    if (isSnapshot) fill(age, "Last snapshot", latest.seen_at && [": ", when(latest.seen_at)]);
    else fill(age, isStale ? `Not live: this picture is ${duration(ageS)} old` : "Live");
  }

  await poll(refresh, REFRESH_MS, signal);
  const timer = setInterval(() => (signal.aborted ? clearInterval(timer) : showAge()), REFRESH_MS);
  return Object.assign(whole, { drawAreas });
}

// A track keeps its element, so that a box can be pressed while it moves.
function moveBoxes(layer, tracks) {
  const shown = new Map([...layer.children].map((one) => [one.dataset.track, one]));
  for (const track of tracks) {
    const link = shown.get(track.track_id) ?? layer.appendChild(h("a", { "data-track": track.track_id }, h("span.box"), h("span")));
    shown.delete(track.track_id);
    const [left, top, right, bottom] = track.box;
    link.className = `track ${track.alerts.length ? "alert" : (track.verdict ?? "undecided")}`;
    link.href = track.vessel_id ? path`#/vessel/${track.vessel_id}` : path`#/passage/${track.track_id}`;
    Object.assign(link.firstChild.style, { left: share(left), top: share(top), width: share(right - left), height: share(bottom - top) });
    const name = (track.vessel_id || track.name) && h("bdi", title(track));
    const words = dotted(track.alerts.length > 0 && "ALERT", VERDICTS[track.verdict] ?? NO_ID_REASONS[track.no_id_reason]?.[0].toLowerCase() ?? "looking…", name);
    link.lastChild.replaceWith(label("span.box-name", [(left + right) / 2, top], words));
  }
  for (const gone of shown.values()) gone.remove();
}
