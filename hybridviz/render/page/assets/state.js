// Where the reader is. It lives in the address too, so that Back, a reload and a link all lead there.

import { anchorOf, data, graphAt, notices, training } from "./data.js";

const SAVE_DELAY = 200; // ms; browsers limit how often the address may change
const NOTHING = { part: null, edge: null, axis: null };
const NUMBERS = ["graph", "level", "part", "edge", "moment"];
const WORDS = ["overlay", "tab", "mode"];
// In a notebook's frame, the history is the notebook's.
const hasHistory = window.self === window.top;
const watchers = [];
let pendingSave = 0;

export const state = {
  graph: 0,
  level: 0,
  ...NOTHING,
  moment: 0,
  overlay: "",
  tab: "details",
  mode: "graph",
};

export function currentGraph() {
  return graphAt(state.graph);
}

export function currentOverlay() {
  const { overlays } = currentGraph();
  return overlays.find((each) => each.name === state.overlay) ?? overlays[0];
}

export function selectedPart() {
  return currentGraph().parts[state.part] ?? null;
}

/** The stop of deferred initialization that the graph is drawn at, or null for the end of the run. */
export function currentMoment() {
  return (state.tab === "initialization" && currentGraph().moments[state.moment]) || null;
}

/** Calls `draw` at the start, and whenever the list that `depends` gives has changed. */
export function watch(depends, draw) {
  watchers.push({ depends, draw, last: null });
}

function redraw() {
  for (const watcher of watchers) {
    const now = watcher.depends();
    if (watcher.last?.every((value, place) => value === now[place])) continue;
    watcher.last = now;
    watcher.draw();
  }
}

function address() {
  const given = [...NUMBERS, ...WORDS].filter((key) => state[key] !== null);
  return `#${new URLSearchParams(given.map((key) => [key, state[key]]))}`;
}

function save() {
  clearTimeout(pendingSave);
  if (hasHistory) history.replaceState(null, "", address());
}

/** A move to another block, graph or mode is one that Back undoes. */
export function go(changes) {
  const isMove = ["graph", "level", "mode"].some((key) => key in changes && changes[key] !== state[key]);
  if (isMove) save();
  Object.assign(state, changes);
  clearTimeout(pendingSave);
  if (isMove && hasHistory) history.pushState(null, "", address());
  else pendingSave = setTimeout(save, SAVE_DELAY);
  redraw();
}

function placeOf(part, graph) {
  const { levels } = anchorOf(part);
  const isInView = graph === state.graph && levels.includes(state.level);
  const moment = graph === state.graph ? state.moment : 0;
  return { ...NOTHING, graph, moment, level: isInView ? state.level : (levels[0] ?? 0), part: part.id };
}

export function select(changes) {
  go({ ...NOTHING, tab: "details", ...changes });
}

/** Selects it, in the outermost level that shows it unless this one does. */
export function reveal(part, changes = {}, graph = state.graph) {
  go({ ...placeOf(part, graph), mode: "graph", tab: "details", ...changes });
}

export function enter(part) {
  if (part.level) go({ ...NOTHING, level: part.id, mode: "graph" });
}

export function leave() {
  const block = currentGraph().parts[state.level];
  if (block.parent) go({ ...NOTHING, level: block.levels[0] ?? block.parent.id, part: block.id });
}

export function showGraph(graph) {
  go({ ...NOTHING, graph, level: 0, moment: 0, mode: "graph" });
}

function startingState() {
  const { graph, overlay, inside, selected, is_training } = data.start;
  const { parts } = graphAt(graph);
  const start = { ...NOTHING, graph, level: 0, moment: 0, overlay, tab: "details", mode: "graph" };
  if (is_training) return { ...start, mode: "training" };
  if (selected === null && parts[inside]?.level) return { ...start, level: inside };
  if ((selected ?? inside) !== null) return { ...start, ...placeOf(parts[selected ?? inside], graph) };
  const leading = notices.find((each) => each.severity !== "note");
  const place = leading?.places.find(([, index]) => index === graph);
  if (place) return { ...start, ...placeOf(parts[place[2]], graph), tab: "notices" };
  const isAboutTraining = leading?.step && training;
  return leading ? { ...start, tab: "notices", mode: isAboutTraining ? "training" : "graph" } : start;
}

/** An address may be stale or mistyped, and then counts for nothing. */
function addressedState() {
  const given = new URLSearchParams(location.hash.slice(1));
  const numbers = Object.fromEntries(
    NUMBERS.map((key) => [key, given.has(key) ? Number(given.get(key)) : null]),
  );
  const words = Object.fromEntries(WORDS.map((key) => [key, given.get(key) ?? ""]));
  const isValid = data.graphs[numbers.graph] && graphAt(numbers.graph).parts[numbers.level]?.level;
  if (!training) words.mode = "graph";
  return isValid ? { ...numbers, ...words, axis: null } : null;
}

export function begin() {
  const arrive = () => {
    clearTimeout(pendingSave);
    Object.assign(state, addressedState() ?? startingState());
    redraw();
  };
  window.addEventListener("popstate", arrive);
  arrive();
}
