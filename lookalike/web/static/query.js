// The panel that shows the query, and the ways in which one comes in.

import { get, post } from "./api.js";
import { clearZoom, showCrop } from "./crop.js";
import { $, taskButton } from "./dom.js";
import { loadPicture } from "./pictures.js";
import { NO_QUERY, closesThroughHistory, current, go, openDialog } from "./state.js";
import { addUpload, uploadedFile, withUpload } from "./uploads.js";
import { clock, joined, nameOf } from "./words.js";

const dialog = $("#enlarged");
let latest = { key: null, query: null }; // A new box or filter loads nothing again.

async function load(state, signal) {
  const naming = state.upload ? uploadedFile(state.upload).then((file) => file.name)
    : get(`images/${encodeURIComponent(state.id)}`, {}, signal).then(nameOf);
  const [name, picture] = await Promise.all([naming, loadPicture(state, signal)]);
  return { name, picture };
}

// A query that cannot be read keeps its panel, for the sake of Clear.
export async function showQuery(state, signal) {
  const key = JSON.stringify([state.upload, state.id, state.page, state.time]);
  const isThere = Boolean(state.upload || state.id);
  $("#query").hidden = !isThere;
  $("#dropzone").hidden = isThere;
  if (!isThere) return null;
  try {
    if (latest.key !== key) latest = { query: await load(state, signal), key };
  } catch (error) {
    if (!signal.aborted) describe(null, state);
    throw error;
  }
  // With a box or a time, a video's frame is the query.
  const query = { ...latest.query, isClip: !latest.query.picture.pages && state.time == null && !state.box };
  describe(query, state);
  showCrop(query.picture, state.box, query.isClip);
  return query;
}

function describe(query, state) {
  const page = Number(state.page ?? 1);
  $("#query-name").textContent = query?.name ?? "The query cannot be shown";
  $("#query-hint").textContent = !query ? "" : query.isClip ? "Finding videos with similar motion"
    : joined(state.time != null && `At ${clock(state.time)}`, "Drag a box to search for a part");
  $("#crop-frame").hidden = !query;
  $("#subject").hidden = !query;
  $("#whole").hidden = !query || !state.box;
  $("#query-pages").hidden = !(query?.picture.pages > 1);
  Object.assign($("#query-pages input"), { value: page, max: query?.picture.pages });
  $("#query-pages span").textContent = `of ${query?.picture.pages}`;
}

// The one picture moves between the panel and the dialog, with its zoom and its box.
export function showEnlarged(isOpen) {
  if (isOpen === dialog.open) return;
  if (isOpen) {
    dialog.append($("#crop-frame"));
    dialog.showModal();
  } else {
    dialog.close();
    $("#query").prepend($("#crop-frame"));
  }
  $("#crop").focus({ preventScroll: true });
}

const search = (file) => file && go({ ...NO_QUERY, upload: addUpload(file) });

$("#file").addEventListener("change", ({ target }) => {
  search(target.files[0]);
  target.value = "";
});
for (const button of [$("#pick"), $("#dropzone")]) button.addEventListener("click", () => $("#file").click());
addEventListener("paste", (event) => search(event.clipboardData.files[0]));
addEventListener("dragover", (event) => {
  event.preventDefault();
  $("#dragging").hidden = !event.dataTransfer.types.includes("Files");
});
addEventListener("dragleave", (event) => event.relatedTarget || ($("#dragging").hidden = true));
addEventListener("drop", (event) => {
  event.preventDefault();
  $("#dragging").hidden = true;
  search(event.dataTransfer.files[0]);
});

closesThroughHistory(dialog);
$("#enlarge").addEventListener("click", () => openDialog({ open: "query" }));
$("#clear").addEventListener("click", () => go(NO_QUERY));
$("#whole").addEventListener("click", () => {
  clearZoom();
  go({ box: null });
});
$("#query-pages input").addEventListener("change", ({ target }) =>
  target.reportValidity() && go({ page: target.value > 1 ? target.value : null, box: null, thorough: null }));
$("#whole").before(taskButton({ id: "subject", title: "Put a box around the salient subject" }, "Crop to subject", async () => {
  const { upload, id, time, page } = current();
  const asked = location.href;
  const { box } = await withUpload(upload, (name) => post("subject", { upload: name, id, time, page }));
  if (location.href === asked) go({ box: box.map(Math.round).join(",") });
}));
