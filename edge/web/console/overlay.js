// Shapes and labels over a camera's picture. A point is [x, y], in shares of the picture.

import { h } from "./dom.js";

export const share = (value) => `${100 * value}%`;

export const mark = (selector, [x, y], ...content) => h(selector, { style: { left: share(x), top: share(y) } }, content);

export const outline = (kind, points) =>
  h("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" }, h(`${kind === "lines" ? "polyline" : "polygon"}.${kind}`, { points: points.join(" ") }));

// A label above the point. It moves left by the share of its width that the point is from the left edge, so it always fits.
export function label(selector, [x, y], ...content) {
  const style = { left: share(x), top: `clamp(0px, ${share(y)} - 1.2rem, 100% - 1.2rem)`, translate: share(-x) };
  return h(selector, { style }, content);
}

// `aspect` is the picture's width over its height.
export function areaShape({ kind, name, points, directions }, aspect) {
  const top = Math.min(...points.map(([, y]) => y));
  const [x] = kind === "lines" ? points.find(([, y]) => y === top) : middle(points);
  const arrow = kind === "lines" && points.length === 2 && lineArrow(points, aspect, directions?.left_to_right);
  return [outline(kind, points), name && label("span.area-name", [x, top], name), arrow];
}

// It points the way that events call left_to_right: to the right, as seen from the line's start towards its end.
function lineArrow(points, aspect, directionName) {
  const [[startX, startY], [endX, endY]] = points;
  const [x, y] = middle(points).map((value) => Math.min(Math.max(value, 0.06), 0.94));
  const arrow = mark("span.arrow", [x, y]);
  arrow.style.rotate = `${Math.atan2((endX - startX) * aspect, startY - endY)}rad`;
  return [arrow, directionName && label("span.area-name.direction", [x, y - 0.04], directionName)];
}

export const middle = (points) => [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
