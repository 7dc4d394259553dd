// The label facets, and the chips of whatever steers the search.

import { get, thumbnail } from "./api.js";
import { $, html, isPhone } from "./dom.js";
import { keepFocus, toTop } from "./place.js";
import { LISTS, go, toggle } from "./state.js";
import { number } from "./words.js";

const SHOWN = 8;
const MOST_SHOWN = 500; // of one field. Any other value can be typed as a condition.
const WORDS = { where: "only", prefer: "prefer", avoid: "avoid", like: "more like", unlike: "less like" };

const panel = $("#facets");
const unfolded = new Set();
let latest = null;
let rows = {}; // the values that are listed, by field
let isHeld = false; // The user is choosing, so the rows stay where they are and only their counts change.

function row(field, value, count, state) {
  const condition = `${field}=${value}`;
  const onclick = (list) => () => {
    toggle(list, condition);
    isHeld = true;
  };
  const button = (list, label, ...content) =>
    html("button", {
      class: list,
      "data-key": `${list} ${condition}`,
      "aria-pressed": state[list].includes(condition),
      "aria-label": label,
      title: label,
      onclick: onclick(list),
    }, ...content);
  return html("li", { class: count ? undefined : "empty" },
    button("where", undefined, html("span", {}, value), html("small", {}, number(count))),
    button("prefer", `Prefer ${value}`, "▲"),
    button("avoid", `Avoid ${value}`, "▼"));
}

function listed(field, counts, state) {
  const values = Object.keys(counts).sort((a, b) => counts[b] - counts[a]);
  const isUsed = (value) => LISTS.some((list) => state[list].includes(`${field}=${value}`));
  const shown = values.filter((value, n) => n < (unfolded.has(field) ? MOST_SHOWN : SHOWN) || isUsed(value));
  return { shown, isFolded: !unfolded.has(field) && shown.length < values.length };
}

function draw() {
  const [{ facets, state }, focused] = [latest, document.activeElement];
  if (!isHeld) rows = Object.fromEntries(Object.entries(facets).map(([field, counts]) => [field, listed(field, counts, state)]));
  panel.replaceChildren(...Object.entries(rows).filter(([, { shown }]) => shown.length).map(([field, { shown, isFolded }]) => {
    const counts = new Map(Object.entries(facets[field] ?? {}));
    const unfold = () => {
      unfolded.add(field);
      rows[field].shown = [...new Set([...shown, ...listed(field, facets[field] ?? {}, state).shown])];
      rows[field].isFolded = false;
      draw();
    };
    return html("section", { class: "facet" },
      html("h3", {}, field),
      html("ul", {}, shown.map((value) => row(field, value, counts.get(value) ?? 0, state))),
      isFolded && html("button", { class: "link", "data-key": `where ${field}=${shown.at(-1)}`, onclick: unfold },
        counts.size > MOST_SHOWN ? `The first ${MOST_SHOWN} of ${number(counts.size)}` : `All ${counts.size}`));
  }));
  if (!focused.isConnected) keepFocus(focused);
}

export function showFacets(state, signal, isNew) {
  isHeld &&= !isNew;
  get("facets", { where: state.where }, signal).then((facets) => {
    latest = { facets, state };
    draw();
  }, () => {}); // The results say what is wrong.
}

function letGo() {
  if (!isHeld || !latest) return;
  isHeld = false;
  draw();
}

panel.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && letGo());
$("#filters").addEventListener("toggle", () => {
  letGo();
  if (isPhone() && $("#filters").open) toTop();
});
const wide = matchMedia("(min-width: 761px)");
(wide.onchange = () => ($("#filters").open = wide.matches))();

export function showChips(state) {
  const chip = (kind, word, content, remove) =>
    html("button", { class: `chip ${kind}`, title: "Remove", onclick: remove },
      html("small", {}, word), content, html("span", { "aria-hidden": true }, "×"));
  const chips = LISTS.flatMap((list) => state[list].map((value) => {
    const picture = list.endsWith("like") && html("img", { src: thumbnail({ id: value }, 64), alt: "an image" });
    return chip(list, WORDS[list], picture || value, () => toggle(list, value));
  }));
  if (state.text) chips.unshift(chip("where", "words", state.text, () => go({ text: null })));
  $("#chips").replaceChildren(...chips);
}
