// Points are [x, y], and boxes are [x, y, width, height], in an image's full-size pixels.

const SMALL_SHARE = 0.2; // of an image. A region that takes less is shown enlarged.
const MARGIN = 0.15; // around it, of its longer side
const LEAST_WINDOW = 160; // pixels. A smaller one would show only blur.

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export const corners = ([x, y, width, height]) => [[x, y], [x + width, y], [x + width, y + height], [x, y + height]];

export const middle = (points) => [0, 1].map((n) => points.reduce((sum, point) => sum + point[n], 0) / points.length);

export function bounds(points) {
  const [low, high] = [Math.min, Math.max].map((pick) => [0, 1].map((n) => pick(...points.map((point) => point[n]))));
  return [...low, high[0] - low[0], high[1] - low[1]];
}

export function project(matrix, [x, y]) {
  const point = matrix.transformPoint({ x, y });
  return [point.x / point.w, point.y / point.w];
}

// How much a matrix enlarges what is around a point.
export function stretch(matrix, [x, y]) {
  const [[a, b], [c, d], [e, f]] = [[x, y], [x + 1, y], [x, y + 1]].map((point) => project(matrix, point));
  return Math.sqrt(Math.abs((c - a) * (f - b) - (d - b) * (e - a)));
}

// A homography goes by the centres of pixels. Its sign must put the `seen` point of its image in front.
export function matrixOf([[a, b, c], [d, e, f], [g, h, i]], seen) {
  const signed = (sign) => new DOMMatrix().translate(0.5, 0.5)
    .multiply(new DOMMatrix([a, d, 0, g, b, e, 0, h, 0, 0, 1, 0, c, f, 0, i].map((value) => sign * value)))
    .translate(-0.5, -0.5);
  return signed(Math.sign(signed(1).inverse().transformPoint({ x: seen[0], y: seen[1] }).w) || 1);
}

// The box in which to enlarge a region, or null if it is large enough as it is.
export function windowAround(points, size, aspect = null) {
  const [x, y, width, height] = bounds(points);
  if (width * height > SMALL_SHARE * size[0] * size[1]) return null;
  let sides = [width, height].map((side) => Math.max(side + 2 * MARGIN * Math.max(width, height), LEAST_WINDOW));
  if (aspect) sides = [Math.max(sides[0], sides[1] * aspect), Math.max(sides[1], sides[0] / aspect)];
  sides = sides.map((side, n) => Math.min(Math.round(side), size[n]));
  const corner = [x + width / 2, y + height / 2].map((centre, n) => Math.round(clamp(centre - sides[n] / 2, 0, size[n] - sides[n])));
  return sides[0] * sides[1] < 0.6 * size[0] * size[1] ? [...corner, ...sides] : null;
}
