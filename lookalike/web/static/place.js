// Where the user is in a list: how much of it is loaded, the scroll and the focus.

import { $, isPhone } from "./dom.js";

const SAVE_AFTER_MS = 200;
let isSettled = false; // The results on the screen belong to the history's current entry.
let timer = 0;

history.scrollRestoration = "manual";

const withKey = (key) => key && document.querySelector(`[data-key="${CSS.escape(key)}"]`);

export function placeNow() {
  const items = [...document.querySelectorAll("#results [data-item]")];
  const anchor = scrollY > 0 && items.find((item) => item.getBoundingClientRect().bottom > 60);
  return {
    shown: items.length,
    scroll: scrollY,
    anchor: anchor && anchor.dataset.item,
    top: anchor && anchor.getBoundingClientRect().top,
    focus: document.activeElement.dataset.key,
  };
}

// Stores the place in the history, and returns it.
export function leavePlace(willStay = false) {
  clearTimeout(timer);
  if (isSettled && !history.state?.isDialog) history.replaceState(placeNow(), "");
  isSettled &&= willStay;
  return history.state;
}

export function unsettle() {
  clearTimeout(timer);
  isSettled = false;
}

export function returnTo(place) {
  const anchor = place.anchor && document.querySelector(`[data-item="${CSS.escape(place.anchor)}"]`);
  scrollTo(0, anchor ? scrollY + anchor.getBoundingClientRect().top - place.top : place.scroll);
  if (document.activeElement === document.body) withKey(place.focus)?.focus({ preventScroll: true });
  isSettled = true;
}

// On a phone, open filters cover the foot of the screen, so the results go to its top.
export const toTop = () => (isPhone() && $("#filters").open ? $("main").scrollIntoView() : scrollTo(0, 0));

export function arrive() {
  toTop();
  isSettled = true;
}

// What had the focus may have been drawn again, or be gone.
export function keepFocus(before) {
  const now = document.activeElement;
  if (before === document.body || (now !== document.body && now.checkVisibility())) return;
  const same = withKey(before.dataset.key);
  const isInSight = same && (same.getBoundingClientRect().bottom < innerHeight || !$("#results").contains(same));
  (isInSight ? same : $("#results .picture") ?? $("#status")).focus({ preventScroll: true });
}

addEventListener("scroll", () => {
  clearTimeout(timer);
  timer = setTimeout(() => leavePlace(true), SAVE_AFTER_MS);
}, { passive: true });
addEventListener("beforeunload", () => leavePlace(true));
