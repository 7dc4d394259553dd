// One group of copies as it was found, with what the user has decided about it.

import { thumbnail } from "./api.js";
import { videoMark } from "./cards.js";
import { html, present } from "./dom.js";
import { openDialog } from "./state.js";
import { bytes, counted, joined } from "./words.js";

const FIRST_SHOWN = 12; // files of a group
const MORE_SHOWN = 120;

export const filesOf = (row) => [...row.groups.flat(), ...row.apart];

export function factsOf(file) {
  const date = file.taken ? `taken ${file.taken.slice(0, 16).replace("T", " ")}`
    : file.modified && `saved ${new Date(file.modified).toLocaleString("sv").slice(0, 16)}`;
  return [html("span", {}, joined(file.size.join(" × "), bytes(file.bytes))), html("span", {}, date)];
}

export function standing(file, group) {
  const [kind, words] = !group ? ["apart", "Not a copy"] : file === group[0] ? ["keep", "Keep"] : file.spare ? ["spare", "Spare"] : ["needed", "Not spare"];
  return html("span", { class: `standing ${kind}` }, words);
}

// A decision moves the buttons, so a double click's second half would land on another.
const once = (act) => (event) => event.detail < 2 && act();

function fileCard(file, group, row, actions) {
  const isKept = file === group?.[0];
  const other = (group ?? filesOf(row)).find((each) => each !== file);
  const compare = () => openDialog(isKept ? { open: file.id, with: other.id } : { open: other.id, with: file.id });
  const button = (name, words, onclick) =>
    html("button", { class: name, "data-key": `${name} ${row.number} ${file.id}`, "aria-label": `${words}: ${file.name}`, onclick: once(onclick) }, words);
  const { keep, apart } = actions ?? {};
  return html("article", { class: `file${isKept ? " kept" : ""}`, "data-id": file.id },
    html("button", { class: "picture", "data-key": `file ${row.number} ${file.id}`, title: `Compare ${file.name}`, onclick: compare },
      html("img", { src: thumbnail(file), alt: file.name, loading: "lazy" }), file.is_video && videoMark()),
    html("div", { class: "about" },
      html("div", {}, standing(file, group), group && !isKept && html("small", { class: "relation" }, file.relation + (file.confirmed ? "" : ", unconfirmed"))),
      html("b", { title: file.path }, file.name),
      html("small", { class: "folder", title: file.folder }, html("bdi", {}, file.folder || "put by key")),
      html("small", { class: "facts", title: counted(file.bytes, "byte") }, factsOf(file)),
      html("p", { class: "reason" }, `${file.reason[0].toUpperCase()}${file.reason.slice(1)}.`),
      html("div", { class: "buttons" },
        !isKept && button("compare", "Compare", compare),
        actions && group && !(isKept && row.is_decided) && button("choose", isKept ? "Confirm" : "Keep this", () => keep(row, group, file)),
        actions && group?.length > 2 && button("exclude", "Not a copy", () => apart(row, group, [file])))));
}

function fileList(files, group, row, actions) {
  const list = html("div", { class: "files" });
  const add = (count) => {
    const cards = files.slice(list.childElementCount, list.childElementCount + count).map((file) => fileCard(file, group, row, actions));
    list.append(...cards);
    more.hidden = list.childElementCount === files.length;
    more.textContent = `Showing ${list.childElementCount} of ${counted(files.length, "file")}. Show more`;
    return cards;
  };
  const more = html("button", { class: "link", onclick: () => add(MORE_SHOWN)[0].querySelector(".picture").focus() });
  add(FIRST_SHOWN);
  return [list, more];
}

// `actions` is null where decisions cannot be saved.
export function groupSection(row, actions) {
  const spare = row.groups.flat().filter((file) => file.spare);
  const space = spare.length ? `${spare.length} spare, ${bytes(spare.reduce((sum, file) => sum + file.bytes, 0))}` : "none spare";
  const button = (name, words, onclick) => html("button", { class: name, "data-key": `${name} ${row.number}`, onclick: once(onclick) }, words);
  const section = html("section", { class: `group${row.is_decided ? " decided" : ""}`, "data-item": row.number },
    html("div", { class: "bar" },
      html("h2", {}, row.groups.length ? counted(row.groups.flat().length, "copy", "copies") : "Not duplicates",
        row.groups.length > 0 && html("small", {}, space),
        row.is_decided && html("small", { class: "done" }, "✓ Decided")),
      actions && present(
        row.decision && button("undo", "Undo", () => actions.undo(row)),
        row.groups.length > 0 && button("dismiss", "Not duplicates", () => actions.apart(row, filesOf(row), filesOf(row))))),
    row.groups.map((group) => fileList(group, group, row, actions)),
    row.apart.length > 0 && fileList(row.apart, null, row, actions));
  return Object.assign(section, { row });
}
