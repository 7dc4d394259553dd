// An image in a grid.

import { reference, thumbnail } from "./api.js";
import { openCompare } from "./compare.js";
import { baseName, clock, html, svg } from "./dom.js";
import { NO_QUERY, address, follow, toggle } from "./state.js";

function marks(hit) {
  const boxes = Object.values(hit.boxes ?? {}).flat();
  return (hit.polygon || boxes.length > 0) && svg("svg", { viewBox: `0 0 ${hit.size.join(" ")}` },
    hit.polygon && svg("polygon", { points: hit.polygon.join(" ") }),
    boxes.map(([x, y, width, height]) => svg("rect", { x, y, width, height })));
}

function labels(hit) {
  return Object.entries(hit.labels ?? {}).slice(0, 4).map(([field, { value, confidence, source }]) =>
    html("span", {
      class: `label ${source}${confidence < 0.5 ? " doubtful" : ""}`,
      title: `${field}: ${value} (${source === "given" ? source : `${Math.round(100 * confidence)}% sure`})`,
    }, value));
}

export function card(hit, { query, badge } = {}) {
  const name = hit.key ?? baseName(hit.path);
  const changes = { ...NO_QUERY, id: reference(hit), time: query?.clip ? null : hit.time, page: hit.page > 1 ? hit.page : null };
  const proven = hit.verdict === "match";
  const facts = proven
    ? [hit.relation, hit.inliers && `${hit.inliers} points`, hit.mirrored && "mirrored"]
    : [hit.relation, hit.size?.join(" × ")];
  if (hit.time != null) facts.push(`at ${[hit.time, ...hit.moments].slice(0, 4).map(clock).join(", ")}`);
  if (hit.page) facts.push(`page ${[hit.page, ...hit.pages].slice(0, 4).join(", ")}`);
  const steer = (list, label, sign) =>
    html("button", { class: list, title: label, "aria-label": `${label}: ${name}`, onclick: () => toggle(list, reference(hit)) }, sign);
  badge ??= proven && (hit.copy ? "Copy" : "Match");
  return html("article", { class: `card${proven ? " proven" : ""}` },
    html("a", { class: "picture", href: address(changes), onclick: follow(changes), title: `Search from ${name}` },
      html("img", { src: thumbnail(hit, proven ? 560 : 400), alt: name, loading: "lazy" }),
      marks(hit),
      badge && html("span", { class: "badge" }, badge)),
    html("div", { class: "steer" }, steer("like", "More like this", "+"), steer("unlike", "Less like this", "−")),
    html("div", { class: "caption" },
      html("div", {},
        html("b", { title: hit.path }, name),
        html("small", {}, facts.filter(Boolean).join(" · "))),
      proven && query && html("button", { class: "compare", onclick: () => openCompare(query, hit) }, "Compare")),
    html("div", { class: "labels" }, labels(hit)));
}

export const grid = (cards, kind = "") => html("div", { class: `grid ${kind}` }, cards);

// Arrow keys go to the nearest picture in that direction.
document.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  if (!step || !event.target.matches(".picture")) return;
  const from = event.target.getBoundingClientRect();
  const ahead = [...document.querySelectorAll(".picture")].map((picture) => {
    const { x, y } = picture.getBoundingClientRect();
    const [across, down] = [x - from.x, y - from.y];
    const along = across * step[0] + down * step[1];
    return { picture, along, cost: along + 3 * Math.abs(across * step[1] + down * step[0]) };
  }).filter(({ along }) => along > 1);
  ahead.sort((a, b) => a.cost - b.cost)[0]?.picture.focus();
  event.preventDefault();
});
