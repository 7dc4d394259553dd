// What the page shows. All of it lives in the address, so that Back and reloading bring it back.

import { parameters } from "./api.js";
import { leavePlace } from "./place.js";

const none = (...names) => Object.fromEntries(names.map((name) => [name, null]));

export const LISTS = ["where", "prefer", "avoid", "like", "unlike"];
const NO_DIALOG = none("open", "with", "at");
export const NO_QUERY = none("view", "id", "upload", "time", "page", "box", "thorough");
export const NOTHING = { ...NO_QUERY, ...none("text", "group_by", "from", "relation", "folder", "show"), ...Object.fromEntries(LISTS.map((name) => [name, []])) };

export function current() {
  const found = new URLSearchParams(location.search);
  return Object.fromEntries(Object.keys({ ...NOTHING, ...NO_DIALOG }).map((name) =>
    [name, LISTS.includes(name) ? found.getAll(name) : found.get(name)]));
}

export function address(changes = {}) {
  const query = parameters({ ...current(), ...NO_DIALOG, ...changes }).toString();
  return query ? `/?${query}` : "/";
}

const announce = (how) => dispatchEvent(new CustomEvent("moved", { detail: how }));

// A search that begins in a dialog takes the dialog's place in the history.
export function go(changes) {
  const target = address({ from: null, ...changes });
  leavePlace();
  history[history.state?.isDialog || target === address() ? "replaceState" : "pushState"](null, "", target);
  announce("new");
}

export const redraw = () => announce("again");

export function openDialog(changes) {
  if (current().open) history.replaceState(history.state, "", address(changes));
  else history.pushState({ ...leavePlace(true), isDialog: true }, "", address(changes));
  announce("dialog");
}

export function closeDialog() {
  if (!current().open) return;
  if (history.state?.isDialog) return history.back();
  history.replaceState(history.state, "", address());
  announce("dialog");
}

// Escape, a press outside it and its Close button all go through the history, as Back does.
export function closesThroughHistory(dialog) {
  let isPressedOutside = false;
  dialog.addEventListener("cancel", (event) => {
    event.preventDefault();
    closeDialog();
  });
  dialog.addEventListener("pointerdown", (event) => (isPressedOutside = event.target === dialog));
  dialog.addEventListener("click", (event) => isPressedOutside && event.target === dialog && closeDialog());
  dialog.querySelector(".close").addEventListener("click", closeDialog);
}

addEventListener("popstate", () => announce("back"));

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
};
