// Draws the page from its state, and takes queries in.

import { call, get, post, reference, send, thumbnail } from "./api.js";
import { card, grid } from "./cards.js";
import { showQuery } from "./crop.js";
import { $, baseName, counted, html, notice } from "./dom.js";
import { showDuplicates } from "./duplicates.js";
import { showChips, showFacets } from "./facets.js";
import { NOTHING, NO_QUERY, current, follow, go, toggle } from "./state.js";

const PAGE = 60;
const MOST_HITS = 960;
const MOST_UPLOAD_BYTES = 50e6;
const VIDEO = /\.(3gp|avi|flv|m2ts|m4v|mkv|mov|mp4|mpeg|mpg|mts|ogv|webm|wmv)$/i;

const results = $("#results");
const previews = new WeakMap();
let drawing = new AbortController();

const sizeOf = (response) => response.headers.get("X-Image-Size").split(",").map(Number);

// The server decodes every upload, so that the page shows formats that the browser cannot.
async function pictureOf({ upload, id, time, page }, signal) {
  if (upload && upload.size >= MOST_UPLOAD_BYTES) {
    throw new Error(`${upload.name} is larger than 50 MB. Scale it down, or use the command line.`);
  }
  if (upload && !previews.has(upload)) {
    const response = await send("preview", { image: upload }, signal);
    const url = URL.createObjectURL(await response.blob());
    previews.set(upload, { url, size: sizeOf(response), name: upload.name, clip: VIDEO.test(upload.name) });
  }
  if (upload || !id) return previews.get(upload);
  const image = await get(`images/${encodeURIComponent(id)}`, {}, signal);
  const url = thumbnail({ ...image, time, page }, 1600);
  const size = page ? sizeOf(await call(url.replace("/api/", ""), { signal })) : image.size;
  return { url, size, name: image.key ?? baseName(image.path), id: reference(image), clip: image.time != null && !time };
}

const moreButton = (action) => html("button", { class: "more", onclick: action }, "Show more");

async function browse(state, signal, offset = 0) {
  const page = await get("images", { where: state.where, offset, limit: PAGE }, signal);
  const cards = page.images.map((image) => card(image));
  $("#status").textContent = counted(page.total, "image");
  if (offset) results.querySelector(".grid").append(...cards);
  else if (page.total) results.replaceChildren(grid(cards));
  else results.replaceChildren(notice("", "Nothing here", page.notes?.[0] ?? (state.where.length ? "No image meets all the filters. Remove one." : "The index is empty.")));
  results.querySelector(".more")?.remove();
  if (offset + PAGE < page.total) {
    results.append(moreButton(() => busy((later) => browse(state, later, offset + PAGE))));
  }
}

async function search(state, query, signal, top = PAGE) {
  const { view, upload, ...options } = state;
  const began = performance.now();
  const line = await post("search", { ...options, image: upload, top, correspondences: true }, signal);
  const hits = line.hits.filter((hit) => reference(hit) !== query?.id);
  const [matches, similar] = ["match", "similar"].map((verdict) =>
    hits.filter((hit) => hit.verdict === verdict).map((hit) => card(hit, { query })));
  const section = (id, title, words, cards) => cards.length > 0 && html("section", { id },
    html("h2", {}, title, html("small", {}, words)), grid(cards, id));
  const provable = query && !query.clip;
  const seconds = ((performance.now() - began) / 1000).toFixed(2);
  $("#status").textContent = `${provable ? counted(matches.length, "match", "matches") : counted(hits.length, "result")} in ${seconds} s`;
  results.replaceChildren(...[
    !hits.length && notice("", "Nothing here", line.notes?.[0] ?? "No other image meets all the filters."),
    provable && hits.length > 0 && !matches.length &&
      notice("slim", "No match", "Nothing here is proven to show the same thing. Try a box around the subject."),
    provable && hits.length > 0 && !matches.length && !state.thorough &&
      html("button", { id: "thorough", onclick: () => go({ thorough: "true" }) }, "Search thoroughly, for a few seconds"),
    section("matches", "Matches", "proven by geometry", matches),
    section("similar", provable ? "Similar" : "Results", provable ? "not proven" : "", similar),
    line.hits.length === top && top < MOST_HITS &&
      moreButton(() => busy((later) => search(state, query, later, 2 * top))),
  ].filter(Boolean));
}

// Runs one job at a time; a newer one cancels the older.
async function busy(job) {
  drawing.abort();
  const { signal } = (drawing = new AbortController());
  results.setAttribute("aria-busy", true);
  $("#status").textContent = "Working…";
  try {
    await job(signal);
  } catch (error) {
    if (signal.aborted) return;
    $("#status").textContent = "";
    results.replaceChildren(notice("error", "That did not work", error.message));
  }
  if (!signal.aborted) results.setAttribute("aria-busy", false);
}

const draw = () => busy(async (signal) => {
  const state = current();
  const reviewing = state.view === "duplicates";
  document.body.classList.toggle("reviewing", reviewing);
  $("#to-search").ariaCurrent = reviewing ? null : "page";
  $("#to-duplicates").ariaCurrent = reviewing ? "page" : null;
  if (reviewing) return showDuplicates(signal);
  $("#words input").value = state.text ?? "";
  showChips(state);
  const focused = document.activeElement.dataset.key;
  get("facets", { where: state.where }, signal).then((facets) => {
    showFacets(facets, state);
    [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === focused)?.focus();
  }, () => {}); // The results say what is wrong.
  const query = await pictureOf(state, signal).catch((error) => {
    if (!signal.aborted) showQuery(null);
    throw error;
  });
  showQuery(query, state.box);
  const steered = state.text || ["prefer", "avoid", "like", "unlike"].some((list) => state[list].length);
  return query || steered ? search(query ? state : { ...state, box: null, page: null, thorough: null }, query, signal) : browse(state, signal);
});

const upload = (file) => file && go({ ...NO_QUERY, upload: file });

$("#file").addEventListener("change", ({ target }) => {
  upload(target.files[0]);
  target.value = "";
});
for (const button of [$("#pick"), $("#dropzone")]) button.addEventListener("click", () => $("#file").click());
addEventListener("paste", (event) => upload(event.clipboardData.files[0]));
addEventListener("dragover", (event) => {
  event.preventDefault();
  $("#dragging").hidden = !event.dataTransfer.types.includes("Files");
});
addEventListener("dragleave", (event) => event.relatedTarget || ($("#dragging").hidden = true));
addEventListener("drop", (event) => {
  event.preventDefault();
  $("#dragging").hidden = true;
  upload(event.dataTransfer.files[0]);
});

$("#home").addEventListener("click", follow(NOTHING));
$("#to-search").addEventListener("click", follow({ view: null }));
$("#to-duplicates").addEventListener("click", follow({ view: "duplicates" }));
$("#clear").addEventListener("click", () => go(NO_QUERY));
$("#whole").addEventListener("click", () => go({ box: null }));
$("#subject").addEventListener("click", () => busy(async (signal) => {
  const { upload: image, id, time, page } = current();
  go({ box: (await post("subject", { image, id, time, page }, signal)).box.map(Math.round).join(",") });
}));
$("#words").addEventListener("submit", (event) => {
  event.preventDefault();
  go({ view: null, text: event.target.text.value.trim() });
});
$("#condition").addEventListener("submit", (event) => {
  event.preventDefault();
  const condition = event.target.elements.condition.value.trim();
  event.target.reset();
  if (condition && !current().where.includes(condition)) toggle("where", condition);
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input")) return;
  event.preventDefault();
  $("#filters").open ||= $("#words").hidden;
  $($("#words").hidden ? "#condition input" : "#words input").focus();
});
addEventListener("popstate", draw);

$("#filters").open = matchMedia("(min-width: 761px)").matches;
get("status").then((status) => ($("#words").hidden = !status.text_search), () => {});
draw();
