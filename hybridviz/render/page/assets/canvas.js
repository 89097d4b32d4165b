// The level in view: drawing it, selecting in it, and moving about it.

import { drawLevel } from "./boxes.js";
import { anchorOf, data, read, titleOf } from "./data.js";
import { byId, html, put, svg } from "./dom.js";
import {
  currentGraph,
  currentMoment,
  currentOverlay,
  enter,
  reveal,
  select,
  selectedPart,
  state,
  watch,
} from "./state.js";
import { Viewport } from "./viewport.js";

const MOMENT_LEGEND = { yellow: "? waits for a size", blue: "inferred" };
const canvas = byId("canvas");
const drawing = svg("g", {});
const placesLeft = new Map(); // for each level, where the reader had scrolled to
let drawnLevel = null;

export const viewport = new Viewport(canvas, drawing);

function levelInView() {
  return currentGraph().parts[state.level].level;
}

function layoutInView() {
  return read("Layout", data.layouts[levelInView().layout]);
}

function drawCanvas() {
  if (state.mode === "training") return;
  const [level, layout] = [levelInView(), layoutInView()];
  put(drawing, drawLevel(currentGraph(), level, layout, currentOverlay(), currentMoment()));
  if (level !== drawnLevel) {
    viewport.layout = layout;
    placesLeft.set(drawnLevel, viewport.place);
    const [x = 0, , width = 0] = layout.boxes.toSorted((one, other) => one[1] - other[1])[0] ?? [];
    if (placesLeft.has(level)) viewport.moveTo(placesLeft.get(level));
    else viewport.fit(true, x + width / 2);
    drawnLevel = level;
  }
  drawLegend();
}

/** Only the tones that the level has. Each box also says in words what its colour means. */
function drawLegend() {
  const { legend, arrows, looks, summary } = currentOverlay();
  const entries = (kind, texts) =>
    Object.entries(texts)
      .filter(([tone]) => drawing.querySelector(`.${kind}.tone-${tone}:not(.stub)`))
      .map(([tone, text]) => html("span", {}, html("i", { class: `${kind}-key tone-${tone}` }), text));
  if (!levelInView().boxes.length) put(byId("legend"), "The run ended before it made any block or graph.");
  else if (currentMoment()) put(byId("legend"), entries("box", MOMENT_LEGEND));
  else put(byId("legend"), entries("box", legend), entries("edge", arrows), !looks.length && summary);
}

function selectedPlace() {
  const part = selectedPart();
  const id = part && anchorOf(part).id;
  return levelInView().boxes.findIndex((box) => box.part === id && !box.is_stub);
}

function markSelection() {
  if (state.mode === "training") return;
  for (const element of drawing.querySelectorAll(".selected, .near"))
    element.classList.remove("selected", "near");
  const [level, layout, part, place] = [levelInView(), layoutInView(), selectedPart(), selectedPlace()];
  const edges = drawing.querySelectorAll(".edge");
  edges[state.edge]?.classList.add("selected");
  if (!part) return;
  drawing.querySelector(`[data-part="${anchorOf(part).id}"]:not(.stub)`)?.classList.add("selected");
  level.edges.forEach((row, index) => {
    const { source, target } = read("Edge", row);
    if (source === place || target === place) edges[index].classList.add("near");
  });
  const box = layout.boxes[place] ?? layout.frames[level.frames.indexOf(part.id)];
  if (box) viewport.bringIntoView(box);
  byId("spoken").textContent = `${titleOf(part)}, ${part.kind}`;
}

/** To the nearest box in that direction; from nowhere, to the topmost. */
export function moveSelection(right, down) {
  const [{ boxes }, layout] = [levelInView(), layoutInView()];
  const middles = layout.boxes.map(([x, y, width, height]) => [x + width / 2, y + height / 2]);
  const from = middles[selectedPlace()];
  const cost = ([x, y]) => {
    if (!from) return y;
    const [along, across] = right
      ? [(x - from[0]) * right, y - from[1]]
      : [(y - from[1]) * down, x - from[0]];
    return along > 4 ? along + Math.abs(across) * (right ? 4 : 0.1) : Infinity;
  };
  const costs = middles.map((middle, place) => (boxes[place].is_stub ? Infinity : cost(middle)));
  const least = Math.min(...costs);
  if (least < Infinity) select({ part: boxes[costs.indexOf(least)].part });
}

function partAt(event) {
  return currentGraph().parts[event.target.closest("[data-part]")?.dataset.part];
}

function onCanvasClick(event) {
  // The second click of a pair may land on a level that the first has just opened.
  if (viewport.isDragging || event.detail > 1) return;
  const [part, { target }] = [partAt(event), event];
  const edge = target.closest("[data-edge]")?.dataset.edge;
  if (target.closest(".stub")) reveal(part);
  else if (target.closest(".opener")) enter(part);
  else if (part) select({ part: part.id, axis: target.dataset.axis ? Number(target.dataset.axis) : null });
  else
    select(edge ? { edge: Number(edge) } : { tab: state.tab === "initialization" ? "details" : state.tab });
}

export function startCanvas() {
  canvas.append(drawing);
  drawing.style.fontSize = `${data.type.size}px`;
  canvas.addEventListener("click", onCanvasClick);
  canvas.addEventListener("dblclick", (event) => {
    const part = partAt(event);
    if (part && part === selectedPart()) enter(part);
  });
  byId("zoom-in").addEventListener("click", () => viewport.zoomBy(1.25));
  byId("zoom-out").addEventListener("click", () => viewport.zoomBy(0.8));
  byId("zoom-fit").addEventListener("click", () => viewport.fit());
  const drawn = () => [levelInView(), currentOverlay(), currentMoment(), state.mode];
  watch(drawn, drawCanvas);
  watch(() => [...drawn(), state.part, state.edge], markSelection);
}
