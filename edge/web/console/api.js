// The daemon's HTTP API. docs/http.md describes it.

const LARGEST_UPLOAD = 16 << 20;

// As a tag: path`vessels/${id}` escapes each value.
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export const get = (route) => send("GET", route);

export async function send(method, route, body) {
  const isFile = body instanceof File;
  if (isFile && body.size > LARGEST_UPLOAD) throw new Error("That file is too large. Choose one of up to 16 MiB.");
  const content = isFile ? { body } : body && { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const response = await fetch(`api/${route}`, { method, ...content }).catch(() => {
    throw new Error("The daemon does not answer. Check that it is running.");
  });
  if (response.ok) return response.status === 204 ? null : response.json();
  if (response.status === 401 && route !== "session") dispatchEvent(new Event("signedout"));
  const { detail } = await response.json().catch(() => ({ detail: `The daemon answered with status ${response.status}.` }));
  throw new Error(Array.isArray(detail) ? `${detail[0].loc.at(-1)}: ${detail[0].msg.replace("Value error, ", "")}` : detail);
}

// Runs `job` now, and again until `signal` aborts, while the tab is in view. The header reports a daemon that is down.
export async function poll(job, everyMs, signal) {
  const again = async () => {
    if (signal.aborted) return;
    if (!document.hidden) await job().catch(() => {});
    setTimeout(again, everyMs);
  };
  await job();
  setTimeout(again, everyMs);
}
