// The label facets, and the chips of whatever steers the search.

import { thumbnail } from "./api.js";
import { $, html } from "./dom.js";
import { LISTS, go, toggle } from "./state.js";

const SHOWN = 8;
const WORDS = { where: "only", prefer: "prefer", avoid: "avoid", like: "more like", unlike: "less like" };
const unfolded = new Set();

function row(field, value, count, state) {
  const condition = `${field}=${value}`;
  const button = (list, label, ...content) =>
    html("button", {
      class: list,
      "data-key": `${list} ${condition}`,
      "aria-pressed": state[list].includes(condition),
      "aria-label": label,
      title: label,
      onclick: () => toggle(list, condition),
    }, ...content);
  return html("li", {},
    button("where", undefined, html("span", {}, value), html("small", {}, count.toLocaleString("en"))),
    button("prefer", `Prefer ${value}`, "▲"),
    button("avoid", `Avoid ${value}`, "▼"));
}

export function showFacets(facets, state) {
  $("#facets").replaceChildren(...Object.entries(facets).map(([field, counts]) => {
    const values = Object.entries(counts).sort((a, b) => b[1] - a[1]);
    const used = ([value]) => LISTS.some((list) => state[list].includes(`${field}=${value}`));
    const shown = values.filter((entry, n) => n < SHOWN || unfolded.has(field) || used(entry));
    const unfold = () => {
      unfolded.add(field);
      showFacets(facets, state);
    };
    return html("section", { class: "facet" },
      html("h3", {}, field),
      html("ul", {}, shown.map(([value, count]) => row(field, value, count, state))),
      shown.length < values.length && html("button", { class: "link", onclick: unfold }, `All ${values.length}`));
  }));
}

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
