// Builds elements. A string is only ever a text node, so no name or note can become markup.

const SVG = new Set(["svg", "polygon", "polyline"]);

export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), reporting(value));
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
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
  const onchange = () => take(input.files[0]).finally(() => (input.value = ""));
  const input = h("input.unseen", { type: "file", accept, onchange });
  return h("label.button", label, input);
}

let fading;

export function notice(text, failed = false) {
  const line = document.getElementById("notice");
  line.textContent = text;
  line.classList.toggle("failed", failed);
  clearTimeout(fading);
  fading = setTimeout(() => (line.textContent = ""), failed ? 12000 : 4000);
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
      dialog.remove();
      resolve(answer);
    };
    const cancel = h("button.quiet", { onclick: () => close() }, "Cancel");
    const dialog = h("dialog", { "aria-label": title, onclose }, h("div.bar", h("h2", title), cancel), content(close));
    document.body.append(dialog);
    dialog.showModal();
  });
}

export const confirmed = (title, consequence, action) =>
  ask(title, (close) => [h("p", consequence), h("button.danger", { onclick: () => close(true) }, action)]);
