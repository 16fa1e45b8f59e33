// The page that is open now, and what is remembered of earlier ones, so that Back returns to the same place.

const MAX_REMEMBERED = 50;
const memories = new Map(); // by the key in each history entry's state
let leaving = new AbortController();

export const visit = {
  signal: leaving.signal, // it aborts when the page is left
  memory: {}, // a page may keep anything here, and finds it again after Back
  opening: false, // true until the page has been drawn
};

export function beginVisit() {
  endVisit();
  leaving = new AbortController();
  const key = history.state?.key ?? `${Date.now()}-${Math.random()}`;
  history.replaceState({ key }, "");
  if (!memories.has(key)) memories.set(key, {});
  if (memories.size > MAX_REMEMBERED) memories.delete(memories.keys().next().value);
  return Object.assign(visit, { signal: leaving.signal, memory: memories.get(key) ?? {}, opening: true });
}

export function endVisit() {
  if (!visit.opening && !visit.signal.aborted) visit.memory.scrollY = scrollY;
  leaving.abort();
  document.querySelector("dialog")?.close();
}

export const forgetVisits = () => memories.clear();

// Changes the address without opening the page again, as a search field does.
export const replaceAddress = (hash) => history.replaceState(history.state, "", hash);

// Opens a page, or draws it again if it is open already.
export function go(hash = location.hash) {
  if (location.hash === hash) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = hash;
}
