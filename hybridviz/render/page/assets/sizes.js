// A shape whose sizes can be clicked, and the chain that says why one is what it is.

import { data, graphAt, read, sizeText, typeOf } from "./data.js";
import { button, html, put } from "./dom.js";
import { excerpt, siteText } from "./source.js";
import { currentGraph, reveal, state } from "./state.js";

const MAX_LINKS = 100;
const MAX_INDENT = 4;

/** Its op in the graph in view, or else in another. */
function goToNode(node) {
  const field = data.fields.Part.indexOf("node");
  for (const index of [state.graph, ...data.graphs.keys()]) {
    const id = read("Graph", data.graphs[index]).parts.findIndex((row) => row[field] === node);
    if (id >= 0) return () => reveal(graphAt(index).parts[id], {}, index);
  }
  return null;
}

function linkEntry(link, depth) {
  const visit = link.node !== null && goToNode(link.node);
  const code = html("div", {});
  const showCode = () => put(code, !code.firstChild && excerpt("", link.site));
  return html(
    "li",
    { class: `indent-${Math.min(depth, MAX_INDENT)}` },
    html("b", {}, link.size),
    html(
      "div",
      {},
      visit ? button(link.title, visit, { class: "link" }) : html("span", {}, link.title),
      html(
        "p",
        {},
        html("span", {}, link.reason),
        link.site !== null && button(siteText(link.site), showCode, { class: "site" }),
      ),
      code,
    ),
  );
}

/** From a size back to where its number came from, depth first. */
export function chainOf(first) {
  const [entries, seen, stack] = [[], new Set(), [[first, 0]]];
  while (stack.length && seen.size < MAX_LINKS) {
    const [{ link: number, kept }, depth] = stack.pop();
    if (number === null || seen.has(number)) continue;
    seen.add(number);
    const link = read("Link", data.links[number]);
    const passed = [html("b", {}, "⋮"), html("p", {}, `kept by ${kept} op${kept > 1 ? "s" : ""}`)];
    if (kept) entries.push(html("li", { class: `indent-${Math.min(depth, MAX_INDENT)}` }, passed));
    entries.push(linkEntry(link, depth));
    const next = depth + (link.dims.length > 1);
    stack.push(...link.dims.toReversed().map((each) => [read("Dim", data.dims[each]), next]));
  }
  const ending = stack.length ? "The chain goes on. Click its last op to follow it." : "";
  const remark = entries.length ? ending : "Nothing on record decides this.";
  return html(
    "ol",
    { class: "chain" },
    entries,
    remark && html("li", {}, html("b", {}), html("p", {}, remark)),
  );
}

/** A value's row. `before` and `after` stand beside its shape, and `axis` has its chain open. */
export function valueRow(port, { before, after, axis = null }) {
  const { dims, dtype } = typeOf(currentGraph(), port);
  const holder = html("div", {});
  const buttons = [];
  const sizeButton = (dim, title) => {
    const toggle = () => {
      const wasOpen = made.getAttribute("aria-expanded") === "true";
      for (const each of buttons) each.setAttribute("aria-expanded", each === made && !wasOpen);
      put(holder, !wasOpen && chainOf(dim));
    };
    const made = button(sizeText(dim), toggle, { class: "size", title, "aria-expanded": false });
    buttons.push(made);
    return made;
  };
  const sizes = dims?.map((dim, place) => [place > 0 && ", ", sizeButton(dim, `Why? Axis ${place}`)]);
  const shape = html("span", { class: "shape" }, sizes ? ["(", sizes, dims.length === 1 ? ",)" : ")"] : "?");
  const type = dtype?.size && (dtype.link === null ? dtype.size : sizeButton(dtype, "Why this dtype?"));
  if (axis !== null) buttons[axis]?.click();
  const line = [
    before && html("span", { class: "slot" }, before),
    shape,
    html("span", { class: "dtype" }, type),
    after,
  ];
  return html("div", { class: "value" }, html("div", {}, line), holder);
}
