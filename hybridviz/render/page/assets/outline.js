// The way to the level in view: breadcrumbs, and the tree of blocks beside the graph.

import { ancestry, anchorOf } from "./data.js";
import { button, byId, html, put } from "./dom.js";
import { currentGraph, enter, leave, reveal, selectedPart, state, watch } from "./state.js";

function drawCrumbs() {
  const way = ancestry(currentGraph().parts[state.level]);
  const crumb = (part) =>
    button(part.name || part.kind, () => enter(part), {
      "aria-current": part.id === state.level ? "page" : null,
    });
  const up = { class: "icon", "aria-label": "Up", title: "Up (Esc)", disabled: state.level ? null : "" };
  put(byId("crumbs"), button("↑", leave, up), way.map(crumb));
  requestAnimationFrame(() => byId("crumbs").scrollTo(byId("crumbs").scrollWidth, 0));
}

/** The way to the selection and to the level in view is open, and what the reader has unfolded. */
function outlineEntry(part, way) {
  const isOpen = part.level && (part.isUnfolded ?? way.has(part));
  const toggle = () => {
    part.isUnfolded = !isOpen;
    drawOutline();
    byId("outline").querySelector(`[data-part="${part.id}"] .twisty`).focus();
  };
  const twisty = { class: "twisty", "aria-expanded": isOpen, "aria-label": "Unfold", tabindex: -1 };
  const label = [
    part.name && html("span", { class: "name" }, part.name),
    html("span", { class: "kind" }, part.kind),
  ];
  const isCurrent = selectedPart() ? anchorOf(selectedPart()) === part : part.id === state.level;
  const choose = () => {
    part.isUnfolded = undefined;
    if (part.level) enter(part);
    else reveal(part);
  };
  return html(
    "li",
    { "data-part": part.id },
    html(
      "div",
      { class: isCurrent ? "current" : null },
      part.level ? button(isOpen ? "▾" : "▸", toggle, twisty) : html("span", { class: "twisty" }),
      button(label, choose, { title: `${part.path} ${part.kind}`.trim(), tabindex: -1 }),
    ),
    isOpen && html("ul", {}, ...part.children.map((child) => outlineEntry(child, way))),
  );
}

function drawOutline() {
  const { parts } = currentGraph();
  const selected = selectedPart();
  const way = new Set([
    ...ancestry(parts[state.level]),
    ...(selected ? ancestry(anchorOf(selected)).slice(0, -1) : []),
  ]);
  for (const frame of parts[state.level].level.frames) way.add(parts[frame]);
  put(byId("outline"), html("ul", {}, outlineEntry(parts[0], way)));
}

export function startOutline() {
  watch(() => [state.graph, state.level], drawCrumbs);
  watch(
    () => [state.graph, state.level, state.part],
    () => {
      drawOutline();
      const nearest = { block: "nearest", container: "nearest" };
      requestAnimationFrame(() => byId("outline").querySelector(".current")?.scrollIntoView(nearest));
    },
  );
}
