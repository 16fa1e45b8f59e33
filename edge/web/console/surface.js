// The layer over a camera's picture on which points are set and dragged, with a pointer or with the keyboard.

import { fill, h } from "./dom.js";
import { mark, share } from "./overlay.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const inPicture = (point) => point.map((value) => Math.round(1000 * Math.min(Math.max(value, 0), 1)) / 1000);
const stepped = (point, key, step) => inPicture(point.map((value, axis) => value + step * ARROWS[key][axis]));
const place = (element, [x, y]) => Object.assign(element.style, { left: share(x), top: share(y) });

// `add` takes a point, `move` an index and a point, and `remove` an index. The method `show` takes all points.
export function drawingSurface({ add, move, remove }) {
  const label = "Drawing surface. The arrow keys move, Enter sets a point, and Backspace takes it back.";
  const corners = h("div");
  let points = [];
  let cursor = [0.5, 0.5];
  const cursorMark = mark("span.cursor", cursor);
  const surface = h("div.layer.surface.for-administrator", { tabindex: 0, role: "application", "aria-label": label, onclick, onkeydown }, corners, cursorMark);

  function pointAt({ clientX, clientY }) {
    const { left, top, width, height } = surface.getBoundingClientRect();
    return inPicture([(clientX - left) / width, (clientY - top) / height]);
  }

  function onclick(event) {
    if (event.target === surface) add(pointAt(event));
  }

  function onkeydown(event) {
    if (event.target !== surface) return;
    if (event.key in ARROWS) cursor = stepped(cursor, event.key, event.shiftKey ? 0.01 : 0.05);
    else if (event.key === "Enter" || event.key === " ") add(cursor);
    else if (event.key === "Backspace") remove(points.length - 1);
    else return;
    event.preventDefault();
    place(cursorMark, cursor);
  }

  function corner(_, index) {
    const onpointerdown = (event) => handle.setPointerCapture(event.pointerId);
    const onpointermove = (event) => handle.hasPointerCapture(event.pointerId) && move(index, pointAt(event));
    const oncontextmenu = (event) => {
      event.preventDefault();
      remove(index);
    };
    const onkeydown = (event) => {
      if (event.key in ARROWS) move(index, stepped(points[index], event.key, event.shiftKey ? 0.002 : 0.01));
      else if (event.key === "Delete" || event.key === "Backspace") remove(index);
      else return;
      event.preventDefault();
    };
    const handle = h("button.corner", { "aria-label": `Point ${index + 1}`, onpointerdown, onpointermove, oncontextmenu, onkeydown });
    return handle;
  }

  // A handle that is being dragged must stay the same element.
  function show(all) {
    points = all;
    if (corners.children.length !== points.length) {
      if (corners.contains(document.activeElement)) surface.focus({ preventScroll: true });
      fill(corners, points.map(corner));
    }
    points.forEach((point, index) => place(corners.children[index], point));
  }

  return Object.assign(surface, { show });
}
