// Builds elements. A string is only ever a text node, so no name or note can become markup.

const SVG = new Set(["svg", "polygon", "polyline"]);
const ONE_AT_A_TIME = new Set(["onclick", "onsubmit"]);

// For a field whose text becomes a part of an MQTT topic.
export const NAME_RULE = { maxlength: 100, pattern: String.raw`\s*[^.$\/\\+#\s][^\/\\+#]*`, title: String.raw`Without / \ + or #, and not starting with . or $` };

export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), reporting(ONE_AT_A_TIME.has(name) ? guarded(value) : value));
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

// Ignores a press while the one before it is still being handled, so that nothing is sent twice.
function guarded(handler) {
  let busy = false;
  return async (event) => {
    if (busy) return event.preventDefault();
    busy = true;
    try {
      await handler(event);
    } finally {
      busy = false;
    }
  };
}

// The second click of a double click lands on whatever the first has put there, such as the next row's button.
// A button that people press several times on purpose has the class `repeats`.
export function ignoreSecondClicks(event) {
  if (event.detail < 2 || !event.target.closest("button:not(.repeats), a")) return;
  event.preventDefault();
  event.stopPropagation();
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child !== false && child != null && child !== ""));
  return element;
}

// Only when `data` has changed, or each poll would take the focus and make pictures flicker.
export function refill(element, data, render) {
  const signature = JSON.stringify(data);
  if (element.signature === signature) return;
  element.signature = signature;
  const focused = element.contains(document.activeElement) && document.activeElement.getAttribute("href");
  fill(element, render(data));
  if (focused) element.querySelector(`[href="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

export function form(selector, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    return submit(Object.fromEntries(new FormData(event.target)), event.target);
  };
  return h(`form${selector}`, { onsubmit }, ...children);
}

export function filePicker(label, accept, take) {
  const onchange = () => input.files.length && take(input.files[0]).finally(() => (input.value = ""));
  const input = h("input.unseen", { type: "file", accept, onchange });
  return h("label.button", label, input);
}

let fading;

export function notice(text, failed = false, ...actions) {
  const line = document.getElementById("notice");
  fill(line, text, actions).classList.toggle("failed", failed);
  (document.querySelector("dialog") ?? document.body).append(line); // an open dialog would cover it
  clearTimeout(fading);
  fading = setTimeout(() => fill(line), failed || actions.length ? 15000 : 4000);
}

export function noticeWithUndo(text, undo) {
  const onclick = async () => {
    await undo();
    notice("Undone.");
  };
  notice(text, false, h("button.quiet", { onclick }, "Undo"));
}

export const reporting = (action) => async (...values) => {
  try {
    await action(...values);
  } catch (error) {
    notice(error.message, true);
  }
};

// Resolves to the value that `content` passes to the function that it is given; or, on Escape or Cancel, to undefined.
export function ask(title, content) {
  return new Promise((resolve) => {
    let answer;
    const close = (value) => {
      answer = value;
      dialog.close();
    };
    const onclose = () => {
      document.body.append(document.getElementById("notice"));
      dialog.remove();
      resolve(answer);
    };
    const cancel = h("button.quiet", { onclick: () => close() }, "Cancel");
    const dialog = h("dialog", { "aria-label": title, onclose }, h("div.bar", h("h2", title), cancel), content(close));
    document.body.append(dialog);
    dialog.showModal();
  });
}

// `consequence` is a sentence, or elements.
export const confirmed = (title, consequence, action) =>
  ask(title, (close) => [
    typeof consequence === "string" ? h("p", consequence) : consequence,
    h("div.actions", h("button.danger", { onclick: () => close(true) }, action)),
  ]);
