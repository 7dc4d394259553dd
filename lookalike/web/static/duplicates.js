// The page for reviewing groups of copies.

import { call, get, parameters, post, read, save } from "./api.js";
import { fileBesideFile } from "./compare-files.js";
import { $, html, notice, present, select, taskButton } from "./dom.js";
import { filesOf, groupSection } from "./groups.js";
import { current, go, redraw } from "./state.js";
import { bytes, counted, number } from "./words.js";

const GROUPS = 20;
const MOST_AT_ONCE = 1000; // that the server gives
const POLL_MS = 400;

export let actions = null; // null while decisions cannot be saved
let saving = Promise.resolve(); // Decisions are sent in the order in which they were made.
let unsaved = 0;
const decided = []; // the groups of the decisions that were made since the list was drawn

const filterOf = ({ relation, folder, show }) => ({ relation, folder, show });
const sections = () => [...document.querySelectorAll(".group")];
const sectionOf = (row) => $(`.group[data-item="${row.number}"]`);

function count(found) {
  const filtered = found.total === found.found ? counted(found.total, "group") : `${number(found.total)} of ${counted(found.found, "group")}`;
  const spare = found.spare_files ? `${counted(found.spare_files, "spare file takes", "spare files take")} ${bytes(found.spare_bytes)}` : "No file is spare";
  $("#status").textContent = `${filtered}, ${number(found.decided)} decided. ${spare}.`;
  $("#download").hidden = !found.spare_files;
}

function replace(row) {
  const old = sectionOf(row);
  if (!old) return;
  const focused = old.contains(document.activeElement) && document.activeElement;
  const section = groupSection(row, actions);
  old.replaceWith(section);
  const file = focused && section.querySelector(`[data-id="${focused.closest(".file")?.dataset.id}"] .picture`);
  if (focused) (file ?? section.querySelector(".picture"))?.focus({ preventScroll: true });
}

// `request` is given the group as the decisions before this one have left it.
function change(row, request) {
  sectionOf(row)?.setAttribute("aria-busy", true);
  unsaved++;
  saving = saving.then(async () => {
    try {
      const [path, options] = request(sectionOf(row)?.row ?? row);
      const found = await (await call(`${path}?${parameters(filterOf(current()))}`, options)).json();
      if (current().view !== "duplicates") return;
      const isSame = (now) => filesOf(sectionOf(now)?.row ?? now).some(({ id }) => filesOf(now).some((file) => file.id === id));
      if (found.state !== "done" || !found.rows.every(isSame)) return redraw(); // The server has searched again.
      found.rows.forEach(replace);
      count(found);
    } catch (error) {
      decided.length = 0; // Or the key for undoing would take back an earlier one in its place.
      sectionOf(row)?.querySelector(".error")?.remove();
      sectionOf(row)?.querySelector(".bar").after(notice("slim error", "That was not saved", error.message));
      sectionOf(row)?.scrollIntoView({ block: "nearest" });
    } finally {
      unsaved--;
      sectionOf(row)?.removeAttribute("aria-busy");
    }
  });
}

const ids = (files) => files.map((file) => file.id);

function decide(row, body) {
  decided.push(row);
  change(row, () => ["decisions", { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) }]);
}

function undo(row) {
  const latest = decided.findLastIndex((each) => each.number === row.number);
  if (latest >= 0) decided.splice(latest, 1);
  change(row, (now) => {
    if (!now.decision) throw new Error("There is nothing more to undo here.");
    return [`decisions/${now.decision}`, { method: "DELETE" }];
  });
}

const DECIDING = {
  keep: (row, group, file) => decide(row, { files: ids(group), keep: file.id }),
  apart: (row, group, files) => decide(row, { files: ids(group), apart: ids(files) }),
  undo,
};

export const lastDecided = () => decided.length > 0 && sectionOf(decided.at(-1));

addEventListener("beforeunload", (event) => unsaved && event.preventDefault());

const lookAgain = () => taskButton({}, "Look again", async () => {
  await post("duplicates");
  go({});
});

export function showOutdated() {
  if ($("#outdated") || !$(".group")) return;
  $("#results").prepend(Object.assign(notice("slim", "The index has changed since these were found", lookAgain()), { id: "outdated" }));
}

async function download(filter, ends = {}) {
  await saving;
  $("#download-note")?.remove();
  const say = (...content) => $("#results").prepend(Object.assign(notice("slim", ...content), { id: "download-note" }));
  try {
    const response = await read("review/spare", { ...filter, ...ends });
    const left = Number(response.headers.get("X-Left-Out"));
    await save(response, "spare-files.txt");
    if (left) say(`${counted(left, "file is", "files are")} left out of the list`, "They or their kept files have changed since they were compared.", lookAgain());
  } catch (error) {
    if (error.status !== 400) throw error;
    say("No list of lines can hold these names", error.message, taskButton({}, "Download with zero bytes", () => download(filter, { null: true })));
  }
  $("#download-note")?.scrollIntoView({ block: "center" });
}

// They are made once, since leaving the folder's box redraws the page in the middle of a click.
function showTools(filter, folders) {
  if (!$("#download")) $("#tools").replaceChildren(...tools());
  for (const [name, value] of Object.entries(filter)) $(`#tools [data-key=${name}]`).value = value ?? "";
  $("#folders").replaceChildren(...Object.entries(folders).map(([folder, groups]) => html("option", { value: folder }, counted(groups, "group"))));
}

function tools() {
  const onchange = (name) => ({ target }) => go({ [name]: target.value.trim() });
  const choice = (name, label, options) => select({ "aria-label": label, "data-key": name, onchange: onchange(name) }, options);
  return [
    choice("show", "Show", [["", "All groups"], ["undecided", "Undecided"], ["decided", "Decided"]]),
    choice("relation", "Relation", [["", "Any relation"], ["identical", "Identical"], ["same-picture", "Same picture"], ["edited", "Edited"]]),
    html("input", { type: "search", list: "folders", "aria-label": "Folder", "data-key": "folder", placeholder: "Any folder", onchange: onchange("folder") }),
    html("datalist", { id: "folders" }),
    taskButton({ id: "download", class: "primary", title: "The paths of the spare files that meet the filters" }, "Download files to delete", () => download(filterOf(current()))),
  ];
}

const KEYS = [["↑ ↓", "groups"], ["← →", "files"], ["C", "compare"], ["K", "keep this file"], ["N", "not duplicates"], ["X", "not a copy"], ["U", "undo"]];

const help = () => html("p", { class: "help" }, "Lookalike never deletes a file.",
  KEYS.slice(0, actions ? undefined : 3).map(([keys, words]) => html("span", {}, html("kbd", {}, keys), words)));

async function finished(poll, signal) {
  let found = await poll();
  if (found.state === "idle") found = await post("duplicates", {}, signal).then(poll);
  for (; found.state === "running"; found = await poll()) {
    const bar = html("progress", found.total ? { max: found.total, value: found.done } : {});
    $("#status").textContent = "";
    $("#tools").replaceChildren();
    $("#results").replaceChildren(notice("", found.stage || "Comparing images", "You can go on searching meanwhile.", bar));
    $("#results").ariaBusy = "false";
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
  return found;
}

// `shown` is how many groups the user had loaded when last here.
export async function showDuplicates(state, signal, shown) {
  const filter = filterOf(state);
  const load = (after, limit) => get("review", { ...filter, after, limit: Math.min(Math.max(limit, GROUPS), MOST_AT_ONCE) }, signal);
  await saving;
  let found = await finished(() => load(-1, shown), signal);
  if (found.state === "failed" || !found.found) {
    $("#status").textContent = "";
    $("#tools").replaceChildren();
    return $("#results").replaceChildren(found.error ? notice("error", "The search failed", found.error, lookAgain())
      : notice("", "No duplicates", found.outdated ? ["The index has changed since, though.", lookAgain()] : "No picture is here twice."));
  }
  const rows = found.rows;
  while (rows.length < shown && found.more) rows.push(...(found = await load(rows.at(-1).number, shown - rows.length)).rows);
  decided.length = 0;
  actions = found.read_only ? null : DECIDING;

  const more = taskButton({ class: "more", hidden: found.more ? undefined : "" }, "More groups", async () => {
    const next = await load(sections().at(-1).row.number, GROUPS);
    if (next.state !== "done") return redraw();
    const added = next.rows.map((row) => groupSection(row, actions));
    more.before(...added);
    if (document.activeElement === more) added[0]?.querySelector(".picture").focus({ preventScroll: true });
    more.hidden = !next.more;
  });
  showTools(filter, found.folders);
  $("#results").replaceChildren(...present(
    found.read_only && notice("slim", "Decisions cannot be saved here", found.read_only),
    rows.length ? help() : notice("", "Nothing here", "No group meets all the filters."),
    rows.map((row) => groupSection(row, actions)),
    more));
  count(found);
  if (found.outdated) showOutdated();
}

// What Compare loads for two ids, if a group on the page has both.
export function comparingFiles(pair) {
  const has = ({ row }) => pair.every((id) => filesOf(row).some((file) => String(file.id) === id));
  const section = [document.activeElement.closest(".group"), ...sections()].find((each) => each && has(each));
  return section && ((signal) => fileBesideFile(section.row, pair, actions, signal));
}
