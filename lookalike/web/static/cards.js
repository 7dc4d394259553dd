// An image in a grid.

import { reference, thumbnail } from "./api.js";
import { ARROWS, html, isShortcut, svg } from "./dom.js";
import { windowAround } from "./geometry.js";
import { NO_QUERY, address, follow, openDialog, toggle } from "./state.js";
import { joined, nameOf, where } from "./words.js";

const ASPECT = 8 / 7; // of a card's picture
const MOST_LABELS = 4;
const MOST_APPEARANCES = 12; // Compare leads to the others.

function marks(hit, view) {
  const boxes = Object.values(hit.boxes ?? {}).flat();
  return (hit.polygon || boxes.length > 0) && svg("svg", { viewBox: view.join(" ") },
    hit.polygon && svg("polygon", { class: "shared", points: hit.polygon.join(" ") }),
    boxes.map(([x, y, width, height]) => svg("rect", { class: "differs", x, y, width, height })));
}

// A small match fills the card, and its whole page stands in a corner.
function pictures(hit, name) {
  const view = hit.polygon && windowAround(hit.polygon, hit.size, ASPECT);
  const whole = (side, alt) => [html("img", { src: thumbnail(hit, side), alt, loading: "lazy" }), marks(hit, [0, 0, ...hit.size])];
  if (!view) return whole(hit.polygon ? 560 : 400, name);
  const inset = html("span", { class: "inset" }, whole(200, ""));
  inset.style.setProperty("--aspect", hit.size[0] / hit.size[1]);
  return [html("img", { class: "enlarged", src: thumbnail(hit, 560, view), alt: name, loading: "lazy" }), marks(hit, view), inset];
}

function labels(hit) {
  return Object.entries(hit.labels ?? {}).slice(0, MOST_LABELS).map(([field, { value, confidence, source }]) =>
    html("span", {
      class: `label ${source}${confidence < 0.5 ? " doubtful" : ""}`,
      title: `${field}: ${value} (${source === "given" ? source : `${Math.round(100 * confidence)}% sure`})`,
    }, value));
}

function appearances(hit) {
  const more = hit.appearances.length - MOST_APPEARANCES;
  const button = (each, words) => html("button", {
    "aria-label": `Compare ${where(each)}`,
    "aria-current": where(each) === where(hit) || undefined,
    onclick: () => openDialog({ open: reference(hit), at: each.page ?? each.time }),
  }, words);
  return hit.appearances.length > 1 && html("div", { class: "appearances" },
    html("small", {}, hit.page ? "Pages" : "At"),
    hit.appearances.slice(0, MOST_APPEARANCES).map((each) => button(each, each.page ? String(each.page) : where(each))),
    more > 0 && button(hit.appearances[MOST_APPEARANCES], `+${more}`));
}

export const videoMark = () => html("span", { class: "video" }, html("span", { "aria-hidden": true }, "▶ "), "Video");

export function card(hit, query = null) {
  const [name, id] = [nameOf(hit), reference(hit)];
  const changes = { ...NO_QUERY, id, time: query?.isClip ? null : hit.time, page: hit.page > 1 ? hit.page : null };
  const isProven = hit.verdict === "match";
  const canCompare = query && !query.isClip && (isProven || hit.relation);
  const place = query && !query.isClip && where(hit);
  const facts = joined(place && (hit.page ? place : `at ${place}`), hit.relation,
    isProven ? [hit.inliers && `${hit.inliers} points`, hit.mirrored && "mirrored"] : hit.size.join(" × "));
  const steer = (list, label, sign) =>
    html("button", { class: list, "data-key": `${list} ${id}`, title: label, "aria-label": `${label}: ${name}`, onclick: () => toggle(list, id) }, sign);
  return html("article", { class: `card${isProven ? " proven" : ""}`, "data-item": id },
    html("a", { class: "picture", "data-key": `picture ${id}`, href: address({ ...changes, from: null }), onclick: follow(changes), title: `Search from ${name}` },
      pictures(hit, name),
      isProven && html("span", { class: "badge" }, hit.copy ? "Copy" : "Match"),
      hit.time != null && videoMark()),
    html("div", { class: "steer" }, steer("like", "More like this", "+"), steer("unlike", "Less like this", "−")),
    html("div", { class: "caption" },
      html("div", {}, html("b", { title: hit.path }, name), html("small", { title: facts }, facts)),
      canCompare && html("button", { class: "compare", "data-key": `compare ${id}`, onclick: () => openDialog({ open: id }) }, "Compare")),
    appearances(hit),
    html("div", { class: "labels" }, labels(hit)));
}

export const grid = (cards, kind = "") => html("div", { class: `grid ${kind}` }, cards);

// Arrow keys go to the nearest picture in that direction.
document.addEventListener("keydown", (event) => {
  const step = ARROWS[event.key];
  if (!step || !isShortcut(event) || !event.target.matches(".card .picture")) return;
  const from = event.target.getBoundingClientRect();
  const ahead = [...document.querySelectorAll(".card .picture")].map((picture) => {
    const { x, y } = picture.getBoundingClientRect();
    const [across, down] = [x - from.x, y - from.y];
    const along = across * step[0] + down * step[1];
    return { picture, along, cost: along + 3 * Math.abs(across * step[1] + down * step[0]) };
  }).filter(({ along }) => along > 1);
  ahead.sort((a, b) => a.cost - b.cost)[0]?.picture.focus();
  event.preventDefault();
});
