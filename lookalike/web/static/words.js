// Numbers and names, as the page says them.

const baseName = (path) => path.split(/[\\/]/).pop();

export const nameOf = (image) => image.key ?? baseName(image.path);

export const number = (count) => count.toLocaleString("en");

export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

export function clock(seconds) {
  const tenths = Math.round(10 * seconds);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

export const where = ({ page, time }) => (page ? `page ${page}` : time == null ? null : clock(time));

export function bytes(count) {
  const power = Math.min(Math.floor(Math.log10(Math.max(count, 1)) / 3), 4);
  return `${(count / 1000 ** power).toFixed(power > 1 ? 1 : 0)}\u00a0${["bytes", "KB", "MB", "GB", "TB"][power]}`;
}

export const joined = (...facts) => facts.flat().filter(Boolean).join(" · ");

export const RELATIONS = {
  identical: "Identical",
  "same-picture": "The same picture",
  edited: "The same picture, edited",
  "other-shot": "Another shot of the same thing",
  "same-template": "The same layout with other content",
};
