// One level of a graph as SVG: its frames, edges and boxes.

import { data, isVariable, lookOf, opsOf, read, resultsOf, shapeText, typeOf } from "./data.js";
import { clipped, svg } from "./dom.js";

const PADDING = 8;
const ARROW = 2.6; // half the width of its head

function cellsIn(width) {
  return Math.floor((width - 2 * PADDING) / data.type.cell);
}

function plainLine(text, tone = "ink") {
  return [{ text, tone, is_bold: false }];
}

/** In the shape of a box with one result, each size can be clicked. */
function withSizes(text) {
  const [, shape = "", rest = text] = text.match(/^(\([\d?, ]+\))(.*)$/) ?? [];
  const piece = (each, place) => (place % 2 ? svg("tspan", { "data-axis": (place - 1) / 2 }, each) : each);
  return [shape.split(/([\d?]+)/).map(piece), rest];
}

function textLine(spans, x, y, hasSizes) {
  const pieces = spans.map(({ text, tone, is_bold }, place) => {
    const style = `${tone === "ink" ? "" : `toned tone-${tone}`}${is_bold ? " bold" : ""}`;
    return svg("tspan", { class: style || null }, hasSizes && place === 0 ? withSizes(text) : text);
  });
  return svg("text", { x, y }, pieces);
}

function weightsOf(graph, part) {
  const sources = () => opsOf(part).flatMap((op) => op.inputs.map(([source]) => graph.parts[source]));
  part.weights ??= [...new Set(isVariable(part) ? [part] : sources())].filter(
    (each) => each.form === "parameter",
  );
  return part.weights;
}

/** What a box says at a stop of deferred initialization, in place of its shapes and its overlay. */
function lookAtMoment(graph, part, moment) {
  const shapeOf = (port, at = moment.at) => shapeText(typeOf(graph, port), at);
  const weights = weightsOf(graph, part);
  const waiting = weights.filter((each) => shapeOf([each.id, 0]).includes("?"));
  const inferred = weights.filter((each) => shapeOf([each.id, 0], graph.moments[0].at).includes("?"));
  const current = weights.find((each) => each.id === moment.part);
  const told = current ?? waiting[0] ?? inferred[0];
  const name = told?.name.match(/((running|moving)_)?[^._]*$/)[0];
  const isFolded = inferred.length > 2 && !current;
  const line = isFolded
    ? `${inferred.length - waiting.length} of ${inferred.length} inferred`
    : told && `${name} ${shapeOf([told.id, 0])}`;
  const isAhead = !current && !isVariable(part) && opsOf(part).every((op) => op.at > moment.at);
  const results = resultsOf(part);
  const shapes = results.length === 1 ? shapeOf(results[0]) : `${results.length} outputs`;
  const tone = waiting.length ? "yellow" : told ? "blue" : "plain";
  return {
    tone,
    lines: line && !isVariable(part) ? [line] : [],
    shapes: isAhead ? "not reached" : shapes,
    isAhead,
  };
}

function drawBox(graph, box, [x, y, width, height], overlay, moment) {
  const part = graph.parts[box.part];
  const card = read("Card", data.cards[box.card]);
  const lines = card.lines.map((line) => line.map((span) => read("Span", span)));
  let look = { tone: "plain", lines: [] };
  if (!box.is_stub) look = moment ? lookAtMoment(graph, part, moment) : lookOf(overlay, part);
  if (look.shapes && lines.length > 1) lines[1] = plainLine(look.shapes);
  if (look.lines.length) {
    const text = clipped(look.lines[0] + (look.lines.length > 1 ? " …" : ""), cellsIn(width));
    lines.splice(2, 0, plainLine(text, overlay.name === "shapes" && !moment ? "muted" : "ink"));
  }
  const top = (height - data.type.line * lines.length) / 2 + data.type.size * 0.95;
  const hasSizes = !box.is_stub && resultsOf(part).length === 1;
  const opens = part.level && !box.is_stub;
  const rx = box.is_stub || isVariable(part) ? Math.min(height / 2, 14) : opens ? 2 : 6;
  const border = card.border && `marked tone-${card.border}`;
  const classes = ["box", `tone-${look.tone}`, box.is_stub && "stub", look.isAhead && "ahead"];
  return svg(
    "g",
    { class: classes.filter(Boolean).join(" "), transform: `translate(${x} ${y})`, "data-part": part.id },
    opens && part.form === "repeat" && svg("rect", { class: "face", x: 4, y: 4, width, height, rx }),
    svg("rect", { class: "face", width, height, rx }),
    border && svg("rect", { class: border, width, height, rx }),
    svg("rect", { class: "ring", x: -3, y: -3, width: width + 6, height: height + 6, rx: rx + 3 }),
    lines.map((line, place) =>
      textLine(line, width / 2, top + place * data.type.line, hasSizes && place === 1),
    ),
    opens && opener(width, height / 2),
  );
}

function opener(x, y) {
  return svg(
    "g",
    { class: "opener", transform: `translate(${x} ${y})` },
    svg("title", {}, "Open"),
    svg("circle", { class: "reach", r: 14 }),
    svg("circle", { r: 7 }),
    svg("path", { d: "M-1.2 -3 l3 3 l-3 3" }),
  );
}

function drawFrame(part, [x, y, width, height]) {
  const face = svg("rect", { class: "face", x, y, width, height, rx: 8 });
  return svg("g", { class: `frame ${part.form}`, "data-part": part.id }, face);
}

/** It is drawn over the edges, which Graphviz routes through it. */
function frameTitle(part, [x, y, width]) {
  const kind = part.kind.endsWith("Sequential") && part.name ? "" : part.kind;
  const title = clipped(`${part.name}  ${kind}`.trim(), cellsIn(width));
  return svg("text", { class: "frame-title", x: x + PADDING, y: y + 13 }, title);
}

function arrowHead([x, y], [tipX, tipY]) {
  const length = Math.hypot(tipX - x, tipY - y) || 1;
  const [acrossX, acrossY] = [((tipY - y) / length) * ARROW, ((x - tipX) / length) * ARROW];
  return `M${tipX} ${tipY} L${x + acrossX} ${y + acrossY} L${x - acrossX} ${y - acrossY}Z`;
}

function drawEdge(numbers, index, arrow) {
  const points = numbers.flatMap((value, place) => (place % 2 ? [] : [[value, numbers[place + 1]]]));
  const tip = points.pop();
  const d = `M${points[0]} C${points.slice(1).join(" ")}${arrow?.is_reversed ? ` L${tip}` : ""}`;
  const [from, towards] = [points[0], points.find((each) => `${each}` !== `${points[0]}`) ?? tip];
  const reach = 6 / (Math.hypot(towards[0] - from[0], towards[1] - from[1]) || 1);
  const base = from.map((value, axis) => value + (towards[axis] - value) * reach);
  const middle = points[Math.floor(points.length / 2)];
  return svg(
    "g",
    { class: `edge tone-${arrow?.tone ?? "plain"}${arrow?.is_dashed ? " dashed" : ""}`, "data-edge": index },
    svg("path", { class: "reach", d: `${d} L${tip}` }),
    svg("path", { class: "line", d }),
    svg("path", {
      class: "head",
      d: arrow?.is_reversed ? arrowHead(base, from) : arrowHead(points.at(-1), tip),
    }),
    arrow?.label && svg("text", { class: "toned", x: middle[0] + 6, y: middle[1] + 3 }, arrow.label),
  );
}

export function drawLevel(graph, level, layout, overlay, moment) {
  const place = graph.overlays.filter((each) => each.looks.length).indexOf(overlay);
  const arrowOf = (row) => {
    const arrow = !moment && data.arrows[read("Edge", row).arrows][place];
    return arrow ? read("Arrow", arrow) : null;
  };
  return [
    level.frames.map((part, index) => drawFrame(graph.parts[part], layout.frames[index])),
    level.edges.map((row, index) => drawEdge(layout.edges[index], index, arrowOf(row))),
    level.frames.map((part, index) => frameTitle(graph.parts[part], layout.frames[index])),
    level.boxes.map((box, index) => drawBox(graph, box, layout.boxes[index], overlay, moment)),
  ];
}
