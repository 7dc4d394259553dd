// The query's picture, and the box on it.

import { $, ARROWS, isShortcut, svg } from "./dom.js";
import { bounds, clamp, corners, middle, project, windowAround } from "./geometry.js";
import { Layer } from "./layer.js";
import { go } from "./state.js";
import { Viewer, shadeOutside, zoomButtons } from "./viewer.js";

const LEAST_DRAG = 5; // screen pixels. Less is a click.
const KEY_STEP = 0.04; // of what is in sight

const area = $("#crop");
const mover = $("#move");
let picture = null;
let canBox = true;
let box = null;
let isSpaceDown = false;

const inSight = () => viewer.size.map((length, n) => Math.min(length, viewer.screen[n] / viewer.scale));

function draw() {
  if (!box) return viewer.mark();
  viewer.mark(shadeOutside(corners(box), viewer.size, "shade"), svg("polygon", { id: "box", points: corners(box).join(" ") }));
}

function commit() {
  const [x, y, width, height] = bounds(corners(box).map((corner) => corner.map(Math.round)));
  const sides = [Math.max(width, 1), Math.max(height, 1)];
  go({ box: [...[x, y].map((start, n) => Math.min(start, viewer.size[n] - sides[n])), ...sides].join(",") });
}

// Moving stops at an edge, and keeps the size. With Shift, the far corner moves alone.
function nudged(step, isSizing) {
  const [corner, sides, sight] = [box.slice(0, 2), box.slice(2), inSight()];
  const by = step.map((sign, n) => sign * KEY_STEP * sight[n]);
  if (!isSizing) return [...corner.map((start, n) => clamp(start + by[n], 0, viewer.size[n] - sides[n])), ...sides];
  return [...corner, ...sides.map((side, n) => clamp(side + by[n], Math.min(side, KEY_STEP * sight[n]), viewer.size[n] - corner[n]))];
}

// It comes before the viewer's own, which would pan.
area.addEventListener("keydown", (event) => {
  const step = ARROWS[event.key];
  if (!canBox || !isShortcut(event) || !(step || (event.key === "Enter" && box))) return;
  event.preventDefault();
  if (!step) return commit();
  const sight = inSight();
  box = box ? nudged(step, event.shiftKey) : [...viewer.centre.map((value, n) => value - sight[n] / 4), sight[0] / 2, sight[1] / 2];
  const seen = project(viewer.toScreen, middle(corners(box)));
  if (seen.some((value, n) => value < 0 || value > viewer.screen[n])) viewer.look(middle(corners(box)), viewer.scale);
  draw();
});

const viewer = new Viewer(area);

viewer.tool = (down) => {
  if (!canBox || isSpaceDown || (mover.ariaPressed === "true" && viewer.isZoomed)) return null;
  const at = (event) => viewer.pointAt(event).map((value, n) => clamp(value, 0, viewer.size[n]));
  const [start, before] = [at(down), box];
  return {
    move(event) {
      box = bounds([start, at(event)]);
      draw();
    },
    end(isMeant) {
      if (isMeant && box !== before && Math.min(box[2], box[3]) * viewer.scale >= LEAST_DRAG) return commit();
      box = before;
      draw();
    },
  };
};

for (const kind of ["keydown", "keyup"]) {
  addEventListener(kind, (event) => {
    if (event.key !== " ") return;
    isSpaceDown = kind === "keydown";
    if (area.matches(":hover") && isShortcut(event)) event.preventDefault();
  });
}
mover.addEventListener("click", () => (mover.ariaPressed = String(mover.ariaPressed !== "true")));
viewer.addEventListener("drawn", () => (mover.hidden = !viewer.isZoomed));
mover.before(zoomButtons(() => viewer));

export function showCrop(shown, boxText, isClip) {
  const isNew = shown !== picture;
  [picture, canBox] = [shown, !isClip];
  area.style.setProperty("--aspect", clamp(shown.size[0] / shown.size[1], 0.5, 3));
  if (isNew) viewer.show(new Layer(shown));
  box = boxText?.split(",").map(Number) ?? null;
  if (box?.length !== 4 || box.some(Number.isNaN)) box = null; // The search says what is wrong with it.
  if (isNew || !box) mover.ariaPressed = "false";
  if (box) frameBox(isNew);
  draw();
}

// A box that is too small to see, or out of sight, is brought into view.
function frameBox(isNew) {
  const isInSight = viewer.shows(box, 1);
  const isTiny = Math.max(box[2], box[3]) * viewer.scale < 40;
  if (!isInSight || (isTiny && (isNew || viewer.isZoomed))) viewer.fit(windowAround(corners(box), viewer.size));
}

export function clearZoom() {
  viewer.fit();
}
