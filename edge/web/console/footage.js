// A passage's full frame and clip.

import { path, send } from "./api.js";
import { h } from "./dom.js";
import { dotted, person, when } from "./parts.js";

const CODECS = { h264: "H.264", hevc: "H.265", mjpeg: "Motion JPEG", mpeg4: "MPEG-4", av1: "AV1", vp9: "VP9" };

export function footage(trackId, files) {
  if (files.length === 0) return null;
  const address = (name) => path`api/passages/${trackId}/${name}`;
  // A better moment replaces the files, and a browser would go on showing what it has under the same address.
  const version = (file) => `?${file.sha256.slice(0, 8)}`;
  const show = (file) => (file.kind === "frame" ? frame(file, address("frame.jpg") + version(file)) : clip(file, address("clip.mp4") + version(file)));
  const [{ kept }] = files;
  const keep = h("button.for-operator", { onclick: () => send(kept ? "DELETE" : "PUT", path`passages/${trackId}/kept`) }, kept ? "Let it expire" : "Keep");
  return [
    h("div.bar", h("h2", "What the camera saw"), keep, h("a.button", { href: address("evidence.zip"), download: true }, "Download with checksums")),
    kept && h("p.facts", "Kept by ", person(kept.by), ", ", when(kept.at), ". It does not expire."),
    h("div.footage", files.map(show)),
  ];
}

function frame(file, address) {
  const [left, top, right, bottom] = file.box.map((share) => 100 * share);
  const outline = h("span", { style: { left: `${left}%`, top: `${top}%`, width: `${right - left}%`, height: `${bottom - top}%` } });
  const picture = h("img", { src: address, width: file.width, height: file.height, alt: "The whole frame, with this vessel outlined" });
  return h("figure", h("a", { href: address, target: "_blank" }, picture, outline), h("figcaption", dotted(when(file.first_at), `${file.width} × ${file.height}`)));
}

function clip(file, address) {
  const codec = CODECS[file.codec] ?? file.codec;
  const seconds = Math.round((new Date(file.last_at) - new Date(file.first_at)) / 1000);

  // Browsers report a clip that they could not fetch as one that they cannot play, so ask for it again.
  async function onerror() {
    const answer = await fetch(address, { headers: { Range: "bytes=0-0" } }).catch(() => null);
    const retry = h("button", { onclick: () => explanation.closest("figure").replaceWith(clip(file, address)) }, "Try again");
    let words = ["The clip could not be loaded. ", retry];
    if (answer?.status === 404) words = "This clip is no longer kept.";
    else if (answer?.ok && video.error.code !== MediaError.MEDIA_ERR_NETWORK) {
      words = [`This browser cannot play ${codec}. `, h("a", { href: address, download: true }, "Download the clip"), " to watch it in a video player."];
    }
    const explanation = h("p", words);
    video.replaceWith(explanation);
  }

  const video = h("video", { src: address, controls: true, playsinline: true, preload: "metadata", "aria-label": "The clip of this passage", onerror });
  return h("figure", video, h("figcaption", dotted(when(file.first_at), `${seconds} s`, codec)));
}
