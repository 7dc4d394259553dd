// What is being searched for. All of it but an uploaded file lives in the address.

import { parameters } from "./api.js";

const SINGLE = ["view", "id", "time", "page", "box", "text", "thorough"];
export const LISTS = ["where", "prefer", "avoid", "like", "unlike"];

const uploads = new Map(); // by a number in the history, so that Back finds them again
let latest = 0;

export function current() {
  const found = new URLSearchParams(location.search);
  return {
    ...Object.fromEntries(SINGLE.map((name) => [name, found.get(name)])),
    ...Object.fromEntries(LISTS.map((name) => [name, found.getAll(name)])),
    upload: uploads.get(history.state?.upload) ?? null,
  };
}

export function address(changes) {
  const { upload, ...rest } = { ...current(), ...changes };
  const query = parameters(rest).toString();
  return query ? `/?${query}` : "/";
}

export function go(changes) {
  const { upload } = { ...current(), ...changes };
  let key = [...uploads].find(([, known]) => known === upload)?.[0];
  if (upload && key === undefined) uploads.set((key = `${Date.now()}-${++latest}`), upload);
  history.pushState({ upload: key }, "", address(changes));
  dispatchEvent(new PopStateEvent("popstate"));
}

export const NO_QUERY = { view: null, id: null, time: null, page: null, box: null, thorough: null, upload: null };
export const NOTHING = { ...NO_QUERY, text: null, ...Object.fromEntries(LISTS.map((n) => [n, []])) };

// Put a value in one list, or take it out, and out of the lists that it would contradict.
export function toggle(list, value) {
  const state = current();
  const rivals = LISTS.indexOf(list) < 3 ? LISTS.slice(0, 3) : LISTS.slice(3);
  const changes = Object.fromEntries(rivals.map((n) => [n, state[n].filter((v) => v !== value)]));
  if (!state[list].includes(value)) changes[list].push(value);
  go(changes);
}

// A plain click stays on the page; any other opens the link as the browser would.
export const follow = (changes) => (event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(changes);
  scrollTo(0, 0);
};
