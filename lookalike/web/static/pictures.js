// A picture that a viewer can show. The server decodes it, so any format works, at any size.

import { read } from "./api.js";
import { withUpload } from "./uploads.js";

const OVERVIEW_SIDE = 1600;

// Of an `upload`, or of the indexed image with an `id`.
export async function loadPicture({ upload, id, time, page }, signal) {
  const fetchView = (view, stop) => withUpload(upload, (name) =>
    read(`${name ? `uploads/${name}` : `images/${encodeURIComponent(id)}`}/thumbnail`, { time, page, ...view }, stop));
  const response = await fetchView({ side: OVERVIEW_SIDE }, signal);
  return {
    overview: await response.blob(),
    size: response.headers.get("X-Image-Size").split(",").map(Number),
    pages: Number(response.headers.get("X-Pages")), // 0 for a video
    region: async (box, side, stop) => (await fetchView({ side, box: box.join(",") }, stop)).blob(),
  };
}
