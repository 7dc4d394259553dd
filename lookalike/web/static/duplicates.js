// The page for reviewing groups of copies.

import { get, post } from "./api.js";
import { card, grid } from "./cards.js";
import { $, counted, html, notice } from "./dom.js";

const GROUPS = 20;
const SHOWN = 24;

async function section({ paths, ids, keep, files }, signal) {
  const known = ids.slice(0, SHOWN).map((id, n) =>
    get(`images/${id}`, {}, signal).catch(() => ({ id, path: paths[n] })));
  const cards = (await Promise.all(known)).map((image, n) => {
    const { path, relation, spare } = files[n];
    return path === keep ? card(image, { badge: "Keep" }) : card({ ...image, relation }, { badge: spare && "Spare" });
  });
  return html("section", { class: "group" },
    html("h2", {}, counted(paths.length, "copy", "copies")),
    grid(cards),
    html("details", {}, html("summary", {}, "Paths"), html("pre", {}, paths.join("\n"))));
}

async function append(found, offset, signal) {
  const sections = await Promise.all(found.groups.map((group) => section(group, signal)));
  signal.throwIfAborted();
  const next = offset + GROUPS;
  const more = async (event) => {
    event.target.disabled = true;
    await append(await get("duplicates", { offset: next, limit: GROUPS }, signal), next, signal);
    event.target.remove();
  };
  $("#results").append(...sections);
  if (next < found.total) $("#results").append(html("button", { class: "more", onclick: more }, "More groups"));
}

export async function showDuplicates(signal) {
  const poll = () => get("duplicates", { limit: GROUPS }, signal);
  const again = async () => {
    await post("duplicates");
    dispatchEvent(new PopStateEvent("popstate"));
  };
  let found = await poll();
  if (found.state === "idle") found = await post("duplicates", {}, signal);
  $("#status").textContent = "";
  for (; found.state === "running"; found = await poll()) {
    const bar = html("progress", found.total ? { max: found.total, value: found.done } : {});
    $("#results").replaceChildren(notice("", "Comparing images", "You can go on searching meanwhile.", bar));
    $("#results").setAttribute("aria-busy", false);
    await new Promise((resolve) => setTimeout(resolve, 400));
  }
  found = await poll();
  const button = html("button", { onclick: again }, "Look again");
  $("#results").replaceChildren();
  if (found.state === "failed") return $("#results").append(notice("error", "The search failed", found.error, button));
  if (found.outdated) $("#results").append(notice("", "The index has changed since", button));
  if (!found.total) return $("#results").append(notice("", "No duplicates", "No picture is here twice."));
  $("#status").textContent = `${counted(found.total, "group")} of copies. Lookalike never deletes a file.`;
  await append(found, 0, signal);
}
