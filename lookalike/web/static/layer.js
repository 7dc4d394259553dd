// One picture in a viewer: its overview, and over that the part in sight at the screen's sharpness.

import { html } from "./dom.js";
import { bounds, clamp, corners, middle, project, stretch } from "./geometry.js";

const SHARPEN_AFTER_MS = 120;
const LONGEST_SIDE = 4096; // that the server gives
const SHARP_ENOUGH = 0.85; // of the screen's pixels

async function imageOf(blob, box, kind) {
  const image = html("img", { src: URL.createObjectURL(blob), alt: "", class: kind, draggable: "false" });
  await image.decode().finally(() => URL.revokeObjectURL(image.src));
  return { image, box, density: image.naturalWidth / box[2] };
}

const holds = ([x, y, width, height], box) =>
  corners(box).every(([across, down]) => across >= x && across <= x + width && down >= y && down <= y + height);

export class Layer {
  element = html("div", { class: "layer" });
  #pieces = [];
  #asking = new AbortController();
  #timer = 0;
  #view = null;

  // `matrix` takes the picture's pixels to the viewer's.
  constructor(picture, matrix = new DOMMatrix()) {
    Object.assign(this, { picture, matrix });
    imageOf(picture.overview, [0, 0, ...picture.size], "overview").then((piece) => this.#put(0, piece));
  }

  draw(toScreen, screen) {
    this.#view = { matrix: toScreen.multiply(this.matrix), screen };
    this.#lay();
  }

  stop() {
    clearTimeout(this.#timer);
    this.#asking.abort();
  }

  #put(slot, piece) {
    this.#pieces[slot] = piece;
    this.element.replaceChildren(...this.#pieces.map(({ image }) => image));
    this.#lay();
  }

  #lay() {
    if (!this.#view || !this.#pieces[0]) return;
    for (const { image, box: [x, y, width, height] } of this.#pieces) {
      image.style.transform = this.#view.matrix.translate(x, y).scale(width / image.naturalWidth, height / image.naturalHeight);
    }
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#sharpen().catch(() => {}), SHARPEN_AFTER_MS); // The overview stays.
  }

  async #sharpen() {
    const { matrix, screen } = this.#view;
    const [x, y, width, height] = bounds(corners([0, 0, ...screen]).map((corner) => project(matrix.inverse(), corner)));
    const within = (margin) => bounds([[x - margin * width, y - margin * height], [x + (1 + margin) * width, y + (1 + margin) * height]]
      .map((corner) => corner.map((value, n) => clamp(Math.round(value), 0, this.picture.size[n]))));
    const [seen, box] = [within(0), within(0.15)];
    const longer = Math.max(box[2], box[3]);
    const density = Math.min(stretch(matrix, middle(corners(seen))) * devicePixelRatio, 1, LONGEST_SIDE / longer);
    const isSharp = (piece) => holds(piece.box, seen) && piece.density >= (density < 1 ? SHARP_ENOUGH * density : 0.999);
    if (!(seen[2] >= 1 && seen[3] >= 1) || this.#pieces.some(isSharp)) return;
    this.#asking.abort();
    const { signal } = (this.#asking = new AbortController());
    const blob = await this.picture.region(box, Math.max(Math.ceil(longer * density), 16), signal);
    const piece = await imageOf(blob, box, "detail");
    if (signal.aborted) return;
    this.#put(1, piece);
    clearTimeout(this.#timer); // This is as sharp as the file gets.
    if (this.#view.matrix !== matrix) this.#lay();
  }
}
