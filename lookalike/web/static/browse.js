// The collection, in the order of its paths.

import { get } from "./api.js";
import { card, grid } from "./cards.js";
import { $, html, notice, present, taskButton } from "./dom.js";
import { go } from "./state.js";
import { counted, number } from "./words.js";

export const PAGE = 60;
const MOST_AT_ONCE = 1000; // that the server gives

// `shown` is how many the user had loaded when last here.
export async function showCollection(state, signal, shown) {
  const start = Math.max(parseInt(state.from, 10) - 1 || 0, 0);
  const images = new Map(); // A commit between two requests can bring an image twice.
  let [end, latest] = [start, null];

  async function load(limit) {
    latest = await get("images", { where: state.where, offset: end, limit }, signal);
    end += latest.images.length;
    return latest.images.map((image) => [`${image.id}@${image.shard}`, image])
      .filter(([key, image]) => !images.has(key) && images.set(key, image)).map(([, image]) => card(image));
  }

  function count() {
    const isCut = images.size > 0 && (start > 0 || end < latest.total);
    $("#status").textContent = counted(latest.total, "image") + (isCut ? `, showing ${number(start + 1)} to ${number(end)}` : "");
    more.hidden = end >= latest.total;
  }

  const more = taskButton({ class: "more" }, "Show more", async () => {
    const cards = await load(PAGE);
    $("#results .grid").append(...cards);
    count();
    cards[0]?.querySelector(".picture").focus({ preventScroll: true });
  });
  const cards = [];
  do cards.push(await load(Math.min(Math.max(shown - images.size, PAGE), MOST_AT_ONCE)));
  while (images.size < shown && latest.images.length && end < latest.total);

  const why = latest.total ? `There are only ${counted(latest.total, "image")}.`
    : state.where.length ? "No image meets all the filters. Remove one." : "The index is empty.";
  $("#results").replaceChildren(...(images.size ? [grid(cards), more] : [notice("", "Nothing here", latest.notes?.[0] ?? why)]));
  const onchange = ({ target }) => target.reportValidity() && go({ from: target.value > 1 ? target.value : null });
  $("#tools").replaceChildren(...present((latest.total > PAGE || start > 0) &&
    html("label", {}, "Start at", html("input", { type: "number", "data-key": "from", min: 1, max: latest.total, value: start + 1, onchange }))));
  count();
}
