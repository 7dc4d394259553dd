// The query's picture, and the box on it.

import { $ } from "./dom.js";
import { go } from "./state.js";

const area = $("#crop");
let size = [1, 1];
let box = null; // left, top, right, bottom, as shares of the picture

function draw() {
  $("#box").hidden = !box;
  if (!box) return;
  const [left, top, right, bottom] = box.map((share) => 100 * share);
  $("#box").style.inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
}

function commit() {
  const [left, top, right, bottom] = box.map((share, n) => Math.round(share * size[n % 2]));
  go({ box: [left, top, Math.max(right - left, 1), Math.max(bottom - top, 1)].join(",") });
}

const within = (share) => Math.min(Math.max(share, 0), 1);

function at(event) {
  const { left, top, width, height } = area.getBoundingClientRect();
  return [within((event.clientX - left) / width), within((event.clientY - top) / height)];
}

area.addEventListener("pointerdown", (down) => {
  if (down.button) return;
  const [start, before] = [at(down), box];
  area.setPointerCapture(down.pointerId);
  area.onpointermove = (event) => {
    const end = at(event);
    box = [Math.min, Math.max].flatMap((pick) => [0, 1].map((n) => pick(start[n], end[n])));
    draw();
  };
  area.onlostpointercapture = () => {
    area.onpointermove = null;
    if (box !== before && box[2] - box[0] > 0.02 && box[3] - box[1] > 0.02) return commit();
    box = before;
    draw();
  };
});

area.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && box) return commit();
  const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  if (!step) return;
  event.preventDefault();
  const moved = box?.map((share, n) => (event.shiftKey && n < 2 ? share : within(share + 0.04 * step[n % 2])));
  if (!moved) box = [0.25, 0.25, 0.75, 0.75];
  else if (moved[2] - moved[0] > 0.03 && moved[3] - moved[1] > 0.03) box = moved;
  draw();
});

export function showQuery(picture, boxText) {
  $("#query").hidden = !picture;
  $("#dropzone").hidden = Boolean(picture);
  if (!picture) return;
  size = picture.size;
  area.querySelector("img").src = picture.url;
  area.style.setProperty("--aspect", size[0] / size[1]);
  $("#query-name").textContent = picture.name;
  const [x, y, width, height] = boxText?.split(",").map(Number) ?? [];
  box = boxText ? [x, y, x + width, y + height].map((value, n) => value / size[n % 2]) : null;
  $("#whole").hidden = !box;
  $("#subject").hidden = picture.clip;
  area.inert = picture.clip;
  draw();
}
