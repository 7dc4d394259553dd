// A match beside its query with their shared points, or under it and aligned.

import { thumbnail } from "./api.js";
import { $, baseName, html, svg } from "./dom.js";

const MOST_LINES = 60;
const dialog = $("#compare");
const slider = $("#slide input");
let shown = null;

function drawPoints(query, hit) {
  const height = 600;
  const [left, right] = [query, hit].map(({ size }) => Math.min(height / size[1], 900 / size[0]));
  const start = query.size[0] * left + 24;
  const place = (size, scale, x) => ({ x, y: (height - size[1] * scale) / 2, width: size[0] * scale, height: size[1] * scale });
  const [first, second] = [place(query.size, left, 0), place(hit.size, right, start)];
  const inQuery = (x, y) => [x * left, first.y + y * left];
  const inHit = (x, y) => [start + x * right, second.y + y * right];
  const stride = Math.ceil(hit.correspondences.length / MOST_LINES);
  const lines = hit.correspondences.filter((_, n) => n % stride === 0).map(([a, b, c, d]) => {
    const [[x1, y1], [x2, y2]] = [inQuery(a, b), inHit(c, d)];
    return svg("g", {}, svg("line", { x1, y1, x2, y2 }),
      svg("circle", { cx: x1, cy: y1, r: 4 }), svg("circle", { cx: x2, cy: y2, r: 4 }));
  });
  $("#points").replaceChildren(
    svg("svg", { viewBox: `0 0 ${start + second.width} ${height}`, role: "img", "aria-label": "The points that the two share" },
      svg("image", { ...first, href: query.url, preserveAspectRatio: "none" }),
      svg("image", { ...second, href: thumbnail(hit, 1600), preserveAspectRatio: "none" }),
      svg("polygon", { points: hit.polygon.map(([x, y]) => inHit(x, y)).join(" ") }),
      lines));
}

// The window shows the matched region. The query is taken there by the hit's own homography.
function align() {
  if (!shown) return;
  const { query, hit } = shown;
  const [xs, ys] = [0, 1].map((axis) => hit.polygon.map((corner) => corner[axis]));
  const [left, top] = [Math.min(...xs), Math.min(...ys)];
  const [width, height] = [Math.max(...xs) - left, Math.max(...ys) - top];
  $("#window").style.setProperty("--aspect", width / height);
  const zoom = $("#window").clientWidth / width;
  const view = new DOMMatrix().scale(zoom).translate(-left, -top);
  const [[a, b, c], [d, e, f], [g, h, i]] = hit.homography;
  const homography = new DOMMatrix([a, d, 0, g, b, e, 0, h, 0, 0, 1, 0, c, f, 0, i]);
  const lay = (image, size, matrix) => {
    const shrink = 1600 / Math.max(...size);
    Object.assign(image.style, { width: `${size[0] * shrink}px`, height: `${size[1] * shrink}px` });
    image.style.transform = matrix.scale(1 / shrink).toString();
  };
  lay($("#under"), hit.size, view);
  lay($("#over"), query.size, view.translate(0.5, 0.5).multiply(homography).translate(-0.5, -0.5));
}

function setMode(mode) {
  dialog.dataset.mode = mode;
  for (const button of dialog.querySelectorAll(".modes button")) {
    button.setAttribute("aria-pressed", button.dataset.mode === mode);
  }
  align();
}

const slide = () => $("#window").style.setProperty("--share", `${slider.value}%`);

slider.addEventListener("input", slide);
for (const kind of ["pointerdown", "pointermove"]) {
  $("#window").addEventListener(kind, (event) => {
    if (!event.buttons) return;
    const { left, width } = $("#window").getBoundingClientRect();
    slider.value = (100 * (event.clientX - left)) / width;
    slide();
  });
}
for (const button of dialog.querySelectorAll(".modes button")) {
  button.addEventListener("click", () => setMode(button.dataset.mode));
}
$("#compare-close").addEventListener("click", () => dialog.close());
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
addEventListener("popstate", () => dialog.close());
new ResizeObserver(align).observe($("#window"));

export function openCompare(query, hit) {
  shown = { query, hit };
  $("#compare-title").textContent = baseName(hit.path);
  const kind = hit.copy ? "The same picture" : "Another shot of the same thing";
  $("#compare-facts").replaceChildren(
    `${kind}${hit.mirrored ? ", mirrored" : ""}: ${hit.inliers ? `${hit.inliers} points agree` : "their pixels agree"}.`,
    html("small", {}, `${hit.path} · ${hit.size.join(" × ")}`));
  $("#under").src = thumbnail(hit, 1600);
  $("#over").src = query.url;
  drawPoints(query, hit);
  dialog.showModal();
  setMode(dialog.dataset.mode ?? "points");
  slide();
}
