// Making elements. Every string becomes a text node or an attribute, and is never parsed as markup.

function fill(element, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(key, value);
    else if (value !== null && value !== undefined) element.setAttribute(key, value);
  }
  put(element, children);
  return element;
}

/** Replaces its children. Lists are flattened, and what is false, null or empty is left out. */
export function put(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child) fragment.append(child);
  element.replaceChildren(fragment);
}

/** A function among the attributes listens to the event of that name. */
export function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function byId(id) {
  return document.getElementById(id);
}

export function button(text, click, attributes = {}) {
  return html("button", { type: "button", click, ...attributes }, text);
}

/** Nothing, if there is nothing to put under the title. */
export function section(title, ...children) {
  return children.flat(Infinity).some(Boolean) && html("section", {}, html("h3", {}, title), children);
}

export function factList(pairs) {
  const rows = pairs.map(([label, text]) => [html("dt", {}, label), html("dd", {}, text)]);
  return pairs.length > 0 && html("dl", {}, rows);
}

/** Names differ at their ends, so the middle goes. */
export function clipped(text, most) {
  const letters = [...text];
  if (letters.length <= most) return text;
  const tail = Math.max(Math.floor(most / 2), 1);
  return `${letters.slice(0, Math.max(most - tail - 1, 0)).join("")}…${letters.slice(-tail).join("")}`;
}
