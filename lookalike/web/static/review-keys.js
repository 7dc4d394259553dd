// Works through groups of copies by keyboard.

import { $, isShortcut } from "./dom.js";
import { actions, lastDecided } from "./duplicates.js";
import { filesOf } from "./groups.js";

const LOAD_AHEAD = 5; // groups from the end of the list

function enter(section) {
  if (!section) return;
  section.querySelector(".picture")?.focus({ preventScroll: true });
  section.scrollIntoView({ block: "nearest" });
  const sections = [...document.querySelectorAll(".group")];
  if (sections.length - sections.indexOf(section) <= LOAD_AHEAD) $(".more:not([hidden])")?.click();
}

function act(key, section, card) {
  const { row } = section;
  const sibling = (element, by, selector) => {
    const all = [...(selector === ".file" ? section : document).querySelectorAll(selector)];
    return all[all.indexOf(element) + by];
  };
  const file = filesOf(row).find(({ id }) => String(id) === card?.dataset.id);
  const group = row.groups.find((each) => each.includes(file));
  const decided = (decide, goesOn) => {
    decide();
    if (goesOn) enter(sibling(section, 1, ".group"));
  };
  const undo = () => {
    const target = lastDecided();
    if (target) actions.undo(target.row);
    enter(target);
  };
  const moves = {
    arrowdown: () => enter(sibling(section, 1, ".group")),
    arrowup: () => enter(sibling(section, -1, ".group")),
    arrowright: () => sibling(card, 1, ".file")?.querySelector(".picture").focus(),
    arrowleft: () => sibling(card, -1, ".file")?.querySelector(".picture").focus(),
    c: () => card?.querySelector(".picture").click(),
  };
  const decisions = {
    k: () => group && decided(() => actions.keep(row, group, file), true),
    n: () => row.groups.length && decided(() => actions.apart(row, filesOf(row), filesOf(row)), true),
    x: () => group && decided(() => actions.apart(row, group, [file]), false),
    u: undo,
  };
  return moves[key] ?? (actions && decisions[key]);
}

addEventListener("keydown", (event) => {
  if (!isShortcut(event) || !$(".group") || $("dialog[open]")) return;
  const section = event.target.closest(".group");
  const inSight = () => [...document.querySelectorAll(".group")].find((each) => each.getBoundingClientRect().top > 0);
  const action = section ? act(event.key.toLowerCase(), section, event.target.closest(".file"))
    : event.key === "ArrowDown" && (() => enter(inSight()));
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) action(); // A held key must not decide a page of groups.
});
