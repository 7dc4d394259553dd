// Builds elements. Strings always become text nodes, so no name or label is ever parsed as HTML.

export const $ = (selector) => document.querySelector(selector);

export const present = (...children) => children.flat(Infinity).filter(Boolean);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const notice = (kind, title, ...rest) =>
  html("div", { class: `notice ${kind}`, role: kind.includes("error") ? "alert" : undefined },
    html("b", {}, title), ...rest);

export const select = (attributes, options, chosen) =>
  html("select", attributes, options.map(([value, words]) =>
    html("option", { value, selected: value === (chosen ?? "") ? "" : undefined }, words)));

// A button whose work can fail. It says why beside itself, and can be pressed again.
export function taskButton(attributes, words, task) {
  let failure = null;
  const onclick = async () => {
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true";
    failure?.remove();
    try {
      await task(button);
    } catch (error) {
      if (error.name !== "AbortError") button.after((failure = notice("slim error", "That did not work", error.message)));
    }
    button.ariaDisabled = null;
  };
  const button = html("button", { ...attributes, onclick }, words);
  return button;
}

export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export const isShortcut = (event) =>
  !(event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select"));

export const isPhone = () => matchMedia("(max-width: 760px)").matches;
