// Two pictures side by side with what they share, or one over the other and aligned.

import { $, html, notice, present, svg } from "./dom.js";
import { bounds, clamp, matrixOf, middle, project, stretch, windowAround } from "./geometry.js";
import { Layer } from "./layer.js";
import { closesThroughHistory } from "./state.js";
import { Viewer, shadeOutside, zoomButtons } from "./viewer.js";

const MOST_LINES = 60;
const GRIP = 24; // screen pixels from the sliding edge, within which a drag takes hold of it

const dialog = $("#compare");
const slider = $("#slide input");
const [left, right, stacked] = ["#left", "#right", "#window"].map((id) => new Viewer($(id)));
let loading = new AbortController();
let shown = null;
let wantedMode = "points";

const outline = (points, kind) => svg("polygon", { class: kind, points: points.join(" ") });

// Where differences were looked for, what lies outside the shared part is one of them.
function marks(matrix, size) {
  const moved = (points) => points.map((point) => project(matrix, point));
  return present(
    shown.differences && shadeOutside(moved(shown.polygon), size, "unshared"),
    shown.polygon && outline(moved(shown.polygon), "shared"),
    (shown.differences ?? []).map((region) => outline(moved(region), "differs")));
}

function drawLines() {
  const frame = $("#lines").getBoundingClientRect();
  const onScreen = (viewer, point) => {
    const [[x, y], own] = [project(viewer.toScreen, point), viewer.element.getBoundingClientRect()];
    return x >= 0 && y >= 0 && x <= own.width && y <= own.height && [x + own.x - frame.x, y + own.y - frame.y];
  };
  const pairs = (shown?.correspondences ?? [])
    .map(([a, b, c, d]) => [onScreen(left, [a + 0.5, b + 0.5]), onScreen(right, [c + 0.5, d + 0.5])])
    .filter((ends) => ends.every(Boolean));
  const stride = Math.ceil(pairs.length / MOST_LINES);
  $("#lines").replaceChildren(...pairs.filter((_, n) => n % stride === 0).map(([[x1, y1], [x2, y2]]) =>
    svg("g", {}, svg("line", { x1, y1, x2, y2 }), svg("circle", { cx: x1, cy: y1, r: 3 }), svg("circle", { cx: x2, cy: y2, r: 3 }))));
}

function lead(leader, follower, matrix) {
  if (!leader.isZoomed) return follower.fit();
  follower.look(project(matrix, leader.centre), leader.scale / stretch(matrix, leader.centre));
}

// Each begins on what the two share, enlarged if it is small.
function setMode(mode) {
  const { polygon, matrix, pictures } = shown;
  dialog.dataset.mode = mode;
  for (const button of dialog.querySelectorAll(".modes button")) {
    button.ariaPressed = String(button.dataset.mode === mode);
    button.disabled = !matrix && button.dataset.mode !== "points";
  }
  const around = (points, { size }) => points && windowAround(points, size);
  if (mode !== "points") return;
  left.fit(around(polygon?.map((point) => project(matrix.inverse(), point)), pictures[0]));
  right.fit(around(polygon, pictures[1]));
}

function chooseMode(mode) {
  const wasStacked = dialog.dataset.mode !== "points";
  setMode(mode);
  if (mode !== "points" && !wasStacked) frameStack();
}

function frameStack() {
  const box = bounds(shown.polygon);
  $("#window").style.setProperty("--aspect", clamp(box[2] / box[3], 0.5, 3));
  stacked.fit(box);
}

function lay(pair) {
  const matrix = pair.homography && matrixOf(pair.homography, middle(pair.polygon));
  const [one, other] = pair.pictures;
  shown = { ...pair, matrix };
  dialog.style.setProperty("--pair-aspect", clamp(Math.min(...pair.pictures.map(({ size }) => size[0] / size[1])), 0.6, 2));
  left.show(new Layer(one));
  right.show(new Layer(other));
  stacked.show(...(matrix ? [new Layer(other), new Layer(one, matrix)] : []));
  if (matrix) left.mark(...marks(matrix.inverse(), one.size));
  for (const viewer of [right, stacked]) viewer.mark(...marks(new DOMMatrix(), other.size));
  $("#compare-title").textContent = pair.title;
  for (const [n, side] of [...dialog.querySelectorAll(".side")].entries()) side.replaceChildren(...present(pair.sides[n]));
  $("#compare-facts").replaceChildren(...present(pair.facts, pair.differences?.length > 0 && nextDifference(pair.differences)));
  dialog.classList.remove("waiting");
  setMode(matrix ? wantedMode : "points");
  if (dialog.dataset.mode !== "points") frameStack();
  drawLines();
}

const inUse = () => (dialog.dataset.mode === "points" ? right : stacked);

function nextDifference(regions) {
  let next = 0;
  const onclick = () => {
    const region = regions[next++ % regions.length];
    inUse().fit(windowAround(region, right.size) ?? bounds(region));
    inUse().dispatchEvent(new Event("view"));
  };
  return html("button", { class: "link", onclick }, regions.length > 1 ? "Zoom to the next" : "Zoom to it");
}

// `load` gives the two `pictures`, their geometry in the second's pixels, and what to say of them.
export async function showCompare(load) {
  loading.abort();
  if (!load) return dialog.close();
  const { signal } = (loading = new AbortController());
  const focused = document.activeElement.dataset.key;
  if (!dialog.open) {
    $("#compare-title").textContent = "Compare";
    $("#compare-facts").textContent = "Comparing…";
    dialog.classList.add("waiting");
    dialog.showModal();
  }
  dialog.ariaBusy = "true";
  try {
    const pair = await load(signal);
    signal.throwIfAborted();
    lay(pair);
  } catch (error) {
    if (signal.aborted) return;
    dialog.classList.add("waiting");
    $("#compare-facts").replaceChildren(notice("slim error", "That did not work", error.message));
  }
  dialog.ariaBusy = "false";
  if (!dialog.contains(document.activeElement)) {
    (dialog.querySelector(`[data-key="${CSS.escape(focused)}"]`) ?? dialog.querySelector(".close")).focus();
  }
}

const slide = () => $("#window").style.setProperty("--share", `${slider.value}%`);

stacked.tool = (down) => {
  const { x, width } = $("#window").getBoundingClientRect();
  const isOnEdge = Math.abs(down.clientX - x - (width * slider.value) / 100) < GRIP;
  const showsAll = stacked.shows(bounds(shown.polygon), 2);
  if (dialog.dataset.mode === "difference" || !(showsAll || (isOnEdge && dialog.dataset.mode === "wipe"))) return null;
  const move = (event) => {
    slider.value = (100 * (event.clientX - x)) / width;
    slide();
  };
  move(down);
  return { move, end() {} };
};

slider.addEventListener("input", slide);
slide();
left.addEventListener("view", () => shown.matrix && lead(left, right, shown.matrix));
right.addEventListener("view", () => shown.matrix && lead(right, left, shown.matrix.inverse()));
for (const viewer of [left, right]) viewer.addEventListener("drawn", drawLines);
for (const button of dialog.querySelectorAll(".modes button")) {
  button.addEventListener("click", () => chooseMode((wantedMode = button.dataset.mode)));
}
dialog.querySelector(".modes").after(zoomButtons(inUse));
closesThroughHistory(dialog);
