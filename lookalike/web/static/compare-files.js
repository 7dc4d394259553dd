// What Compare shows for two files of a group.

import { get } from "./api.js";
import { html, select } from "./dom.js";
import { factsOf, filesOf, standing } from "./groups.js";
import { loadPicture } from "./pictures.js";
import { closeDialog, openDialog } from "./state.js";
import { RELATIONS, counted, joined } from "./words.js";

function finding({ relation, confirmed, homography, differences }, [one, other]) {
  const said = [RELATIONS[relation] ?? "They have nothing in common that can be proven"];
  if (!confirmed) said.push("A file is missing or has changed, so this is only what the index says");
  else if (differences?.length) said.push(`${counted(differences.length, "place differs", "places differ")}, marked in pink`);
  else if (relation === "same-picture") said.push("They seem to differ only in size, format or compression");
  else if (differences && relation !== "identical") said.push("No place within the green outline stands out, though their tones may differ");
  if (homography && Math.max(one.pages, other.pages) > 1) said.push("These are their first pages");
  return `${said.join(". ")}.`;
}

export async function fileBesideFile(row, ids, actions, signal) {
  const files = filesOf(row);
  const [comparison, ...pictures] = await Promise.all([
    get("compare", { one: ids[0], other: ids[1] }, signal), ...ids.map((id) => loadPicture({ id }, signal))]);
  const side = (id, n) => {
    const file = files.find((each) => String(each.id) === id);
    const group = row.groups.find((each) => each.includes(file));
    const onchange = ({ target: { value } }) => {
      const other = value === ids[1 - n] ? id : ids[1 - n];
      openDialog(n ? { open: other, with: value } : { open: value, with: other });
    };
    const keep = () => {
      closeDialog();
      actions.keep(row, group, file);
    };
    return [
      standing(file, group),
      select({ "aria-label": n ? "Second file" : "First file", "data-key": `side ${n}`, onchange },
        files.map((each) => [String(each.id), joined(each.name, each.folder)]), id),
      actions && group && html("button", { onclick: keep }, "Keep this"),
      html("small", { class: "facts" }, factsOf(file)),
    ];
  };
  return { ...comparison, title: "Compare", pictures, sides: ids.map(side), facts: finding(comparison, pictures) };
}
