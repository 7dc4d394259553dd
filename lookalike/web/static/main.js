// Draws the page from its address.

import { get } from "./api.js";
import { showCollection } from "./browse.js";
import { hitBesideQuery } from "./compare-hit.js";
import { showCompare } from "./compare.js";
import { $, html, isShortcut, notice } from "./dom.js";
import { comparingFiles, showDuplicates, showOutdated } from "./duplicates.js";
import { showChips, showFacets } from "./facets.js";
import { arrive, keepFocus, placeNow, returnTo, toTop, unsettle } from "./place.js";
import { showEnlarged, showQuery } from "./query.js";
import "./review-keys.js";
import { showSearch, shownHits } from "./search.js";
import { NOTHING, address, closeDialog, current, follow, go, redraw, toggle } from "./state.js";

const WATCH_MS = 2500;

const results = $("#results");
let drawing = new AbortController();
let drawn = null; // the address whose results are on the screen, less its dialog
let query = null;
let version = null; // of the index
let fields = null;

const isSearch = (state) => state.upload || state.id || state.text || ["prefer", "avoid", "like", "unlike"].some((list) => state[list].length);

function readStatus() {
  fields = get("status").then((status) => {
    $("#words").hidden = !status.text_search;
    return (status.shards ?? [status]).flatMap((shard) => Object.keys(shard.fields));
  }, () => []);
}

async function show(state, signal, shown, isNew) {
  const isReviewing = state.view === "duplicates";
  if (document.body.classList.contains("reviewing") !== isReviewing) for (const part of [results, $("#tools")]) part.replaceChildren();
  document.body.classList.toggle("reviewing", isReviewing);
  $("#to-search").ariaCurrent = isReviewing ? null : "page";
  $("#to-duplicates").ariaCurrent = isReviewing ? "page" : null;
  if (isReviewing) return showDuplicates(state, signal, shown);
  if (isNew) $("#words input").value = state.text ?? "";
  showChips(state);
  showFacets(state, signal, isNew);
  const asking = showQuery(state, signal).then((found) => (query = found));
  return isSearch(state) ? showSearch(state, asking, fields, signal, shown) : showCollection(state, signal, shown);
}

function showDialog() {
  const state = current();
  const hit = state.view !== "duplicates" && query && shownHits.get(state.open);
  const load = state.with ? comparingFiles([state.open, state.with]) : hit && ((signal) => hitBesideQuery(query, hit, state.at, signal));
  const isEnlarged = Boolean(state.open === "query" && query);
  showEnlarged(isEnlarged);
  showCompare(load);
  if (!load && !isEnlarged) closeDialog();
}

// `how` is "new", "back" for a step in the history or a reload, or "again". A newer drawing cancels an older.
async function draw(how) {
  const [focused, place] = [document.activeElement, how === "again" ? placeNow() : how === "back" && history.state];
  drawing.abort();
  const { signal } = (drawing = new AbortController());
  drawn = null;
  unsettle();
  showEnlarged(false);
  showCompare(null);
  if (!place) toTop();
  results.ariaBusy = "true";
  $("#status").textContent = "Working…";
  try {
    await show(current(), signal, place?.shown ?? 0, how !== "again");
  } catch (error) {
    if (signal.aborted) return;
    $("#status").textContent = "";
    $("#tools").replaceChildren();
    shownHits.clear();
    const retry = !(error.status < 500) && html("button", { onclick: () => draw(place ? "back" : "new") }, "Try again");
    results.replaceChildren(notice("error", "That did not work", error.message, retry));
  }
  if (signal.aborted) return;
  drawn = address();
  results.ariaBusy = "false";
  if (place) returnTo(place);
  else arrive();
  keepFocus(focused);
  showDialog();
}

// An open collection follows the index. A search stays as it was asked, since the user is reading it.
async function watch() {
  const latest = document.hidden ? version : (await get("version").catch(() => ({ version }))).version;
  const [state, isIdle] = [current(), drawn && !$("dialog[open], [aria-disabled], #tools input:focus")];
  if (version && latest !== version && isIdle) {
    readStatus();
    if (state.view === "duplicates") get("review", { limit: 0 }).then((found) => found.outdated && showOutdated(), () => {});
    else if (isSearch(state)) showFacets(state, drawing.signal, false);
    else redraw();
  }
  if (!version || isIdle) version = latest;
  setTimeout(watch, WATCH_MS);
}

addEventListener("moved", ({ detail: how }) => {
  if (how === "dialog" && !drawn) return showEnlarged(current().open === "query"); // It need not wait for the results.
  if (how === "dialog" || (how === "back" && drawn === address())) return showDialog();
  draw(how);
});
addEventListener("online", () => {
  for (const image of results.querySelectorAll("img")) if (image.complete && !image.naturalWidth) image.src += "";
});

$("#home").addEventListener("click", follow(NOTHING));
$("#to-search").addEventListener("click", follow({ view: null }));
$("#to-duplicates").addEventListener("click", follow({ view: "duplicates" }));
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
  if (event.key !== "/" || !isShortcut(event)) return;
  event.preventDefault();
  $("#filters").open ||= $("#words").hidden;
  $($("#words").hidden ? "#condition input" : "#words input").focus();
});

readStatus();
watch();
draw("back");
