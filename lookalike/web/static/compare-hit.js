// What Compare shows for a hit of a search.

import { reference } from "./api.js";
import { html, present, select } from "./dom.js";
import { loadPicture } from "./pictures.js";
import { openDialog } from "./state.js";
import { RELATIONS, joined, nameOf, where } from "./words.js";

const placeOf = (each) => each.page ?? each.time;

function finding(hit, found, isBest) {
  if (!found) return "The query was not found on this page.";
  if (!isBest || !hit.relation) return "The query is proven to be here.";
  const proof = hit.verdict !== "match" ? "" : hit.inliers ? `: ${hit.inliers} points agree` : ": their pixels agree";
  return `${RELATIONS[hit.relation]}${hit.mirrored ? ", mirrored" : ""}${proof}.`;
}

// Any page of the file can be turned to, and any appearance chosen.
function controls(hit, at, pages) {
  const turn = (place) => openDialog({ open: reference(hit), at: place });
  const step = (by, label, sign) =>
    html("button", { "aria-label": label, "data-key": label, disabled: at + by < 1 || at + by > pages ? "" : undefined, onclick: () => turn(at + by) }, sign);
  const choices = hit.appearances.map((each) => [String(placeOf(each)), where(each)]);
  return present(
    pages > 1 && html("span", { class: "stepper" }, step(-1, "Previous page", "‹"), `Page ${at} of ${pages}`, step(1, "Next page", "›")),
    choices.length > 1 && select({ "aria-label": "Appearance", "data-key": "appearance", onchange: ({ target }) => target.value && turn(target.value) },
      [["", `Found ${choices.length} times`], ...choices], String(at)));
}

export async function hitBesideQuery(query, hit, wanted, signal) {
  const at = wanted == null ? placeOf(hit) : Number(wanted);
  const isBest = at === placeOf(hit);
  const found = isBest ? hit : hit.appearances.find((each) => placeOf(each) === at);
  const place = hit.page ? { page: at } : { time: at };
  const picture = await loadPicture({ id: reference(hit), ...place }, signal);
  return {
    title: nameOf(hit),
    pictures: [query.picture, picture],
    homography: found?.homography,
    polygon: found?.polygon,
    correspondences: found?.correspondences,
    sides: [
      html("small", {}, joined("The query", query.name)),
      [html("small", {}, joined(hit.path, hit.time != null && `video at ${where(place)}`, picture.size.join(" × "))), controls(hit, at, picture.pages)],
    ],
    facts: finding(hit, found, isBest),
  };
}
