// A passage's full frame and clip.

import { path } from "./api.js";
import { h } from "./dom.js";
import { dotted, when } from "./parts.js";

const CODECS = { h264: "H.264", hevc: "H.265", mjpeg: "Motion JPEG", mpeg4: "MPEG-4", av1: "AV1", vp9: "VP9" };

export function footage(trackId, files) {
  if (files.length === 0) return null;
  const address = (name) => path`api/passages/${trackId}/${name}`;
  const show = (file) => (file.kind === "frame" ? frame(file, address("frame.jpg")) : clip(file, address("clip.mp4")));
  return [
    h("div.bar", h("h2", "What the camera saw"), h("a.button", { href: address("evidence.zip"), download: true }, "Download with checksums")),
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
  const onerror = () => video.replaceWith(h("p", `This browser cannot play ${codec}. `, h("a", { href: address, download: true }, "Download the clip"), " to watch it in a video player."));
  const video = h("video", { src: address, controls: true, playsinline: true, preload: "metadata", "aria-label": "The clip of this passage", onerror });
  return h("figure", video, h("figcaption", dotted(when(file.first_at), `${seconds} s`, codec)));
}
