// Zooms and pans a picture by wheel, drag, pinch and keys. It sends "view" when the user has done so.

import { ARROWS, html, isShortcut, svg } from "./dom.js";
import { clamp, corners, middle, project } from "./geometry.js";

const MOST_SCALE = 8; // screen pixels for one of the image
const STEP = 1.6;
const ZOOM_KEYS = { "+": STEP, "=": STEP, "-": 1 / STEP };

export class Viewer extends EventTarget {
  size = [1, 1];
  tool = () => null; // What a drag does in place of panning: given its first event, {move, end}.
  #layers = [];
  #stack = html("div", { class: "layers" });
  #marks = svg("g");
  #centre = [0.5, 0.5];
  #zoom = 1; // over the scale that shows it all
  #pointers = new Map();
  #drag = null;

  constructor(element) {
    super();
    this.element = element;
    element.classList.add("viewer");
    element.prepend(this.#stack, svg("svg", { class: "marks" }, this.#marks));
    element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    element.addEventListener("pointerdown", (event) => this.#press(event));
    element.addEventListener("pointermove", (event) => this.#move(event));
    element.addEventListener("lostpointercapture", (event) => this.#release(event));
    element.addEventListener("keydown", (event) => isShortcut(event) && this.#key(event));
    new ResizeObserver(() => this.#draw()).observe(element);
  }

  get screen() { return [this.element.clientWidth, this.element.clientHeight]; }
  get #fittingScale() { return Math.min(...this.screen.map((length, n) => length / this.size[n])); }
  get scale() { return this.#fittingScale * this.#zoom; }
  get isZoomed() { return this.#zoom > 1.01; }
  get centre() { return this.#centre; }

  get toScreen() {
    const [[width, height], [x, y]] = [this.screen, this.#centre];
    return new DOMMatrix().translate(width / 2, height / 2).scale(this.scale).translate(-x, -y);
  }

  // The first layer gives the viewer its pixels.
  show(...layers) {
    for (const layer of this.#layers) layer.stop();
    this.#layers = layers;
    this.size = layers[0]?.picture.size ?? [1, 1];
    this.#stack.replaceChildren(...layers.map((layer) => layer.element));
    this.mark();
    this.fit();
  }

  mark(...shapes) { this.#marks.replaceChildren(...shapes); }

  fit(box = null) {
    const [x, y, width, height] = box ?? [0, 0, ...this.size];
    this.look([x + width / 2, y + height / 2], Math.min(this.screen[0] / width, this.screen[1] / height));
  }

  look(centre, scale) {
    this.#centre = centre;
    this.#zoom = clamp(scale / this.#fittingScale || 1, 1, Math.max(MOST_SCALE / this.#fittingScale, 4));
    this.#draw();
  }

  // `slack` is in screen pixels.
  shows(box, slack) {
    return corners(box).every((corner) => project(this.toScreen, corner).every((value, n) => value > -slack && value < this.screen[n] + slack));
  }

  pointAt(event) { return project(this.toScreen.inverse(), this.#onScreen(event)); }

  zoomBy(factor, around = this.screen.map((length) => length / 2), shift = [0, 0]) {
    const fixed = project(this.toScreen.inverse(), around);
    this.look(this.#centre, this.scale * factor);
    this.look(fixed.map((value, n) => value - (around[n] + shift[n] - this.screen[n] / 2) / this.scale), this.scale);
    this.dispatchEvent(new Event("view"));
  }

  panBy(shift) { this.zoomBy(1, undefined, shift); }

  #draw() {
    if (!this.scale) return; // It is hidden.
    this.#centre = this.#centre.map((value, n) => {
      const half = Math.min(this.screen[n] / this.scale, this.size[n]) / 2;
      return clamp(value, half, this.size[n] - half);
    });
    const matrix = this.toScreen;
    for (const layer of this.#layers) layer.draw(matrix, this.screen);
    this.#marks.setAttribute("transform", matrix);
    this.element.classList.toggle("zoomed", this.isZoomed);
    this.dispatchEvent(new Event("drawn"));
  }

  #onScreen({ clientX, clientY }) {
    const { left, top } = this.element.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  #wheel(event) {
    if (event.deltaY > 0 && !this.isZoomed && !event.ctrlKey) return; // The page scrolls instead.
    event.preventDefault();
    const pace = event.deltaMode ? 0.05 : event.ctrlKey ? 0.01 : 0.003; // A touchpad's pinch holds Ctrl.
    this.zoomBy(Math.exp(clamp(-event.deltaY * pace, -1, 1)), this.#onScreen(event));
  }

  #press(event) {
    if (event.button > 1) return;
    this.element.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, this.#onScreen(event));
    this.#drag?.end(false); // A second finger makes it a pinch.
    this.#drag = this.#pointers.size === 1 && !event.button ? this.tool(event) : null;
  }

  #move(event) {
    if (!this.#pointers.has(event.pointerId)) return;
    const before = [...this.#pointers.values()];
    const after = [...this.#pointers.set(event.pointerId, this.#onScreen(event)).values()];
    if (this.#drag) return this.#drag.move(event);
    const spread = ([one, other]) => (other ? Math.hypot(one[0] - other[0], one[1] - other[1]) || 1 : 1);
    const [from, to] = [middle(before), middle(after)];
    this.zoomBy(spread(after) / spread(before), from, [to[0] - from[0], to[1] - from[1]]);
  }

  #release(event) {
    this.#pointers.delete(event.pointerId);
    this.#drag?.end(true);
    this.#drag = null;
  }

  #key(event) {
    if (event.defaultPrevented) return;
    if (ZOOM_KEYS[event.key]) this.zoomBy(ZOOM_KEYS[event.key]);
    else if (event.key === "0") this.zoomBy(0);
    else if (event.key === "1") this.zoomBy(1 / this.scale);
    else if (ARROWS[event.key]) this.panBy(ARROWS[event.key].map((step, n) => -step * this.screen[n] / 6));
    else return;
    event.preventDefault();
  }
}

export const shadeOutside = (points, size, kind) =>
  svg("path", { class: kind, "fill-rule": "evenodd", d: [corners([0, 0, ...size]), points].map((ring) => `M${ring.join("L")}Z`).join("") });

// `viewer` gives the one that they act on.
export function zoomButtons(viewer) {
  const button = (words, label, factor) =>
    html("button", { "aria-label": label, title: label, onclick: () => viewer().zoomBy(factor()) }, words);
  return html("div", { class: "zoom", role: "group", "aria-label": "Zoom" },
    button("−", "Zoom out", () => 1 / STEP), button("+", "Zoom in", () => STEP),
    button("Fit", "Fit the picture", () => 0), button("1:1", "Full resolution", () => 1 / viewer().scale));
}
