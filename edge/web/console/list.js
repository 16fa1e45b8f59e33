// A list that grows by a page at a time, follows changes made elsewhere, and keeps its length after Back.

import { repeat } from "./api.js";
import { fill, h } from "./dom.js";
import { visit } from "./visit.js";

const PAGE = 24;
const MAX_LIMIT = 1000; // of one request
const FOLLOW_EVERY_MS = 3000;
const POINTER_REST_MS = 1500;
const TYPING_MS = 200;

// `load` takes the last item so far, and a limit. The element that is returned has a method `refresh`.
// Two lists on one page that have the same selector each need a `name`.
export async function paged(selector, load, render, ifEmpty, name = selector) {
  const lengths = (visit.memory.lengths ??= {});
  const list = h(selector);
  const more = h("button.more.repeats", { onclick: grow }, "Show more");
  const whole = h("div");
  const following = new AbortController();
  let length = (visit.opening && lengths[name]) || PAGE;
  let rows = new Map(); // by the JSON of their items
  let latestRefresh = 0;
  let pointerMovedAt = -Infinity;

  async function refresh() {
    const thisRefresh = ++latestRefresh;
    const items = await loadFirst(load, length + 1);
    if (thisRefresh !== latestRefresh) return;
    const keyed = items.slice(0, length).map((item) => [JSON.stringify(item), item]);
    rows = new Map(keyed.map(([key, item]) => [key, rows.get(key) ?? render(item)]));
    arrange(list, [...rows.values()]);
    more.hidden = items.length <= length;
    if (items.length > 0 !== whole.contains(list) || !whole.firstChild) fill(whole, items.length ? [list, more] : ifEmpty);
    lengths[name] = length;
  }

  async function grow() {
    const shown = list.children.length;
    length += PAGE;
    await refresh();
    list.children[shown]?.focus({ preventScroll: true });
  }

  // Rows must not move under a pointer that is on its way to one of them.
  async function follow() {
    if (!whole.isConnected && !visit.opening) following.abort();
    else if (performance.now() - pointerMovedAt > POINTER_REST_MS) await refresh();
  }

  visit.signal.addEventListener("abort", () => following.abort());
  list.addEventListener("pointermove", () => (pointerMovedAt = performance.now()));
  await refresh();
  repeat(follow, FOLLOW_EVERY_MS, following.signal);
  return Object.assign(whole, { refresh });
}

async function loadFirst(load, count) {
  const items = [];
  while (items.length < count) {
    const limit = Math.min(count - items.length, MAX_LIMIT);
    const page = await load(items.at(-1), limit);
    items.push(...page);
    if (page.length < limit) break;
  }
  return items;
}

// Rows that stay are not touched, so they keep the focus, and their pictures do not flicker.
function arrange(list, rows) {
  const wanted = new Set(rows);
  for (const row of [...list.children]) if (!wanted.has(row)) row.remove();
  rows.forEach((row, index) => list.children[index] === row || list.insertBefore(row, list.children[index] ?? null));
}

// A search field, and an element that holds the list for what is typed. `makeList` takes that text.
export async function searchable(words, placeholder, makeList, onSearch = () => {}) {
  const { signal } = visit;
  const field = h("input", { type: "search", value: words, maxlength: 200, "aria-label": "Search", placeholder, oninput });
  const results = h("div", await makeList(words));

  async function oninput() {
    const typed = field.value;
    const isCurrent = () => typed === field.value && !signal.aborted;
    await new Promise((resolve) => setTimeout(resolve, TYPING_MS));
    if (!isCurrent()) return;
    onSearch(typed);
    const list = await makeList(typed);
    if (isCurrent()) fill(results, list);
  }

  return { field, results, refresh: () => results.firstChild.refresh() };
}
