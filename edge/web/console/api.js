// The daemon's HTTP API. /api/openapi.json describes it.

const LARGEST_UPLOAD = 16 << 20;
// A daemon that hangs still accepts connections, so only a time limit notices it.
const READ_LIMIT_MS = 15000;
const CHANGE_LIMIT_MS = 120000;
const PROXY_WITHOUT_DAEMON = [502, 504];

// `status` is the HTTP status, or 0 if the daemon has not answered.
export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

// As a tag: path`vessels/${id}` escapes each value.
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export const get = (route, limitMs = READ_LIMIT_MS) => request(route, { signal: AbortSignal.timeout(limitMs) });

export async function send(method, route, body) {
  const isFile = body instanceof File;
  if (isFile && body.size > LARGEST_UPLOAD) throw new Error("That file is too large. Choose one of up to 16 MiB.");
  if (method === "DELETE" && route === "session") dispatchEvent(new Event("signingout"));
  const content = isFile ? { body } : body && { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const answer = await request(route, { method, signal: AbortSignal.timeout(CHANGE_LIMIT_MS), ...content });
  dispatchEvent(new Event("changed"));
  return answer;
}

async function request(route, options) {
  const noAnswer = () => {
    throw new ApiError("The daemon does not answer. Check that it is running.", 0);
  };
  const response = await fetch(`api/${route}`, options).catch(noAnswer);
  const { status } = response;
  if (response.ok) return status === 204 ? null : response.json().catch(noAnswer);
  if (status === 401 && route !== "session") {
    if (!route.startsWith("status")) dispatchEvent(new Event("signedout"));
    throw new ApiError("You are signed out. Sign in, and try again.", status);
  }
  const { detail } = await response.json().catch(() => ({}));
  if (!detail && PROXY_WITHOUT_DAEMON.includes(status)) noAnswer();
  throw new ApiError(explain(detail, status), status);
}

function explain(detail, status) {
  if (Array.isArray(detail)) return `${detail[0].loc.at(-1)}: ${detail[0].msg.replace("Value error, ", "")}`;
  if (!detail && status === 413) return "The proxy in front of the daemon refuses a file of this size. Raise its limit to 16 MiB.";
  return detail ?? `The daemon answered with status ${status}.`;
}

// Runs `job` now, and again until `signal` aborts, while the tab is in view. The header reports a daemon that is down.
export async function poll(job, everyMs, signal) {
  await job();
  repeat(job, everyMs, signal);
}

// Like `poll`, without the first run.
export function repeat(job, everyMs, signal) {
  const again = async () => {
    if (signal.aborted) return;
    if (!document.hidden) await job().catch(() => {});
    setTimeout(again, everyMs);
  };
  setTimeout(again, everyMs);
}
