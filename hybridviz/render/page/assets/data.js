// The page's data, as objects. schema.py says what each field means.

import { byId } from "./dom.js";

const LONG_PATH = 36;

export const data = JSON.parse(byId("data").textContent);

/** The object that a row of this kind stands for. */
export function read(kind, row) {
  const object = {};
  data.fields[kind].forEach((field, place) => {
    object[field] = row[place];
  });
  return object;
}

export const notices = data.notices.map((row) => read("Notice", row));
export const training = data.training && read("Training", data.training);
export const graphTitles = data.graphs.map((row) => read("Graph", row).title);

const builtGraphs = new Map();

/** A graph whose parts point to each other. It is built when it is first shown. */
export function graphAt(index) {
  if (!builtGraphs.has(index)) builtGraphs.set(index, buildGraph(index));
  return builtGraphs.get(index);
}

function buildGraph(index) {
  const graph = read("Graph", data.graphs[index]);
  const parts = graph.parts.map((row, id) => ({
    ...read("Part", row),
    id,
    children: [],
    users: [],
    levels: [],
  }));
  for (const part of parts) {
    part.kind ??= part.form;
    part.path ??= part.name;
    part.parent = parts[part.parent] ?? null;
    part.parent?.children.push(part);
    for (const [source] of part.inputs) parts[source].users.push(part);
  }
  for (const row of graph.levels) {
    const level = read("Level", row);
    level.boxes = level.boxes.map((box) => read("Box", box));
    parts[level.part].level = level;
    for (const box of level.boxes) if (!box.is_stub) parts[box.part].levels.push(level.part);
    for (const frame of level.frames) parts[frame].levels.push(level.part);
  }
  const overlays = graph.overlays.map((row) => read("Overlay", row));
  return { ...graph, index, parts, overlays, moments: graph.moments.map((row) => read("Moment", row)) };
}

export function isVariable(part) {
  return part.parent === null && part.id > 0;
}

/** The ops within it, or itself. */
export function opsOf(part) {
  part.ops ??= part.children.length ? part.children.flatMap(opsOf) : [part];
  return part.ops;
}

export function ancestry(part) {
  return part.parent ? [...ancestry(part.parent), part] : [part];
}

/** The values that leave it, each as a part and one of its outputs. */
export function resultsOf(part) {
  return part.types.length ? part.types.map((_, output) => [part.id, output]) : part.results;
}

/** What has a box for it: itself, its chain, or the op that reads a weight. */
export function anchorOf(part) {
  if (part.levels.length || part.id === 0) return part;
  const next = part.parent ?? part.users[0];
  return next ? anchorOf(next) : part;
}

export function titleOf(part) {
  return part.path || part.name || part.kind;
}

/** In a model file, a name repeats those of all the blocks around it. */
export function briefTitleOf(part) {
  return part.path.length > LONG_PATH && part.parent ? part.name || part.kind : titleOf(part);
}

/** The dims of a value, or null while its rank is unknown; and the dim that stands for its dtype. */
export function typeOf(graph, [part, output]) {
  const row = data.types[graph.parts[part].types[output]];
  const { dims, dtype } = row ? read("Type", row) : { dims: null, dtype: null };
  const dimAt = (number) => read("Dim", data.dims[number]);
  return { dims: dims?.map(dimAt) ?? null, dtype: dtype === null ? null : dimAt(dtype) };
}

export function sizeText(dim, at = Infinity) {
  return dim.size === null || dim.at > at ? "?" : String(dim.size);
}

/** With only what was known `at` that position of the run. */
export function shapeText({ dims }, at = Infinity) {
  if (!dims) return "?";
  return `(${dims.map((dim) => sizeText(dim, at)).join(", ")}${dims.length === 1 ? "," : ""})`;
}

export function lookOf(overlay, part) {
  const row = data.looks[overlay.looks[part.id]];
  return row ? read("Look", row) : { tone: "plain", lines: [], tips: [] };
}
