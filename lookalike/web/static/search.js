// The results of a search.

import { get, reference, save, send } from "./api.js";
import { PAGE } from "./browse.js";
import { card, grid } from "./cards.js";
import { $, html, notice, present, select, taskButton } from "./dom.js";
import { placeNow, returnTo } from "./place.js";
import { go } from "./state.js";
import { withUpload } from "./uploads.js";
import { counted, number } from "./words.js";

const MOST_HITS = 960;
const OPTIONS = ["where", "prefer", "avoid", "like", "unlike", "text", "group_by"];
const QUERY_OPTIONS = ["id", "time", "page", "box", "thorough"];

export const shownHits = new Map(); // by reference

function request(route, state, changes, signal) {
  const names = state.upload || state.id ? [...OPTIONS, ...QUERY_OPTIONS] : OPTIONS;
  const options = Object.fromEntries(names.map((name) => [name, state[name]]));
  return withUpload(state.upload, (upload) => send(route, { ...options, upload, others: true, ...changes }, signal));
}

const find = async (...asked) => (await request("search", ...asked)).json();

// Nothing is called no match until it has been searched for without the filters.
async function withoutMatch(state, signal) {
  const unfiltered = { where: [], unlike: [], group_by: null }; // An indexed query stands for its own group.
  const isFiltered = state.where.length || state.unlike.length || state.group_by;
  const hidden = isFiltered ? (await find(state, { ...unfiltered, matches: true, top: PAGE }, signal)).hits.length : 0;
  if (hidden) {
    const what = hidden === 1 ? "the match" : `${hidden < PAGE ? "the" : "at least"} ${hidden} matches`;
    return notice("slim", `The filters hide ${what}`, "The collection has the query, but not among the images that they leave.",
      html("button", { id: "unfilter", onclick: () => go(unfiltered) }, "Remove the filters"));
  }
  return notice("slim", "No match",
    `Nothing here is proven to show the same thing${state.thorough ? ", even by a thorough search" : ""}. Try ${state.box ? "another box" : "a box around the subject"}.`,
    !state.thorough && html("button", { id: "thorough", title: "Search thoroughly, for a few seconds", onclick: () => go({ thorough: "true" }) }, "Look harder"));
}

async function cutList(state, count, signal) {
  if (state.upload || state.id || state.group_by || state.unlike.length) return `The first ${number(count)} results`;
  const { total } = await get("images", { where: state.where, limit: 1 }, signal);
  return `The first ${number(count)} of ${counted(total, "result")}`;
}

function tools(state, fields, top) {
  const onchange = ({ target }) => go({ group_by: target.value });
  const choices = [...new Set(present(fields, state.group_by))].map((field) => [field, `One for each ${field}`]);
  return present(
    choices.length > 0 && select({ "aria-label": "Group by", "data-key": "group", onchange }, [["", "Every image"], ...choices], state.group_by),
    taskButton({ id: "export", title: "Download these hits as a table" }, "Export CSV", async () =>
      save(await request("search.csv", state, { top }), "hits.csv")));
}

// `asking` gives the query once its picture has loaded, which the search does not wait for.
export async function showSearch(state, asking, fields, signal, shown) {
  const top = Math.min(Math.ceil(shown / PAGE) * PAGE || PAGE, MOST_HITS);
  const began = performance.now();
  const [query, line] = await Promise.all([asking, find(state, { top: top + 1, correspondences: true }, signal)]);
  const seconds = ((performance.now() - began) / 1000).toFixed(2);
  const [hits, isCut] = [line.hits.slice(0, top), line.hits.length > top];
  const [matches, similar] = ["match", "similar"].map((verdict) => hits.filter((hit) => hit.verdict === verdict));
  const isProvable = query && !query.isClip;
  const lead = isProvable && !matches.length && await withoutMatch(state, signal);
  const count = !isProvable ? (isCut ? await cutList(state, top, signal) : counted(hits.length, "result"))
    : line.hits[top]?.verdict === "match" ? `The first ${number(top)} matches` : counted(matches.length, "match", "matches");

  const section = (id, title, words, some) => some.length > 0 && html("section", { id },
    html("h2", {}, title, html("small", {}, words)), grid(some.map((hit) => card(hit, query)), id));
  const more = async () => {
    await showSearch(state, asking, fields, signal, 2 * top).then(returnTo);
    document.querySelectorAll("#results .picture")[top]?.focus({ preventScroll: true });
  };
  const known = await fields;
  signal.throwIfAborted();
  const place = placeNow();
  shownHits.clear();
  for (const hit of hits) shownHits.set(reference(hit), hit);
  $("#status").textContent = `${count} in ${seconds} s`;
  $("#tools").replaceChildren(...(hits.length ? tools(state, known, top) : []));
  $("#results").replaceChildren(...present(
    lead,
    !hits.length && (!lead || line.notes) && notice("", "Nothing here", line.notes?.[0] ?? "No other image meets all the filters."),
    section("matches", "Matches", "proven by geometry", matches),
    section("similar", isProvable ? "Similar" : "Results", isProvable ? (isCut ? `the nearest ${number(similar.length)}, not proven` : "not proven") : "", similar),
    isCut && (top < MOST_HITS ? taskButton({ class: "more" }, "Show more", more)
      : notice("slim", `The list ends at ${MOST_HITS}`, "There are more results. Add a filter, or use the command line's --top."))));
  return place;
}
