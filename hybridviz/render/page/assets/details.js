// What the panel says of the selection: an op, a chain, a block, a variable or an edge.

import { briefTitleOf, data, isVariable, lookOf, opsOf, read, resultsOf, titleOf } from "./data.js";
import { button, byId, factList, html, section, svg } from "./dom.js";
import { noticesAbout } from "./notices.js";
import { valueRow } from "./sizes.js";
import { excerpt } from "./source.js";
import { currentGraph, currentOverlay, enter, reveal, selectedPart, state } from "./state.js";
import { weightCharts } from "./training.js";

const MAX_ROWS = 40;

function linkTo(part, text = briefTitleOf(part)) {
  return button(text, () => reveal(part), { class: "link", title: titleOf(part) });
}

function someOf(list, draw) {
  const rest = list.length - MAX_ROWS;
  return [list.slice(0, MAX_ROWS).map(draw), rest > 0 && html("p", {}, `and ${rest} more`)];
}

function histogram(counts) {
  const most = Math.max(...counts);
  const bars = counts.map((count, x) =>
    svg("rect", { x, y: 1 - count / most, width: 0.85, height: count / most }),
  );
  const frame = { class: "histogram", viewBox: `0 0 ${counts.length} 1`, preserveAspectRatio: "none" };
  return most > 0 && svg("svg", { ...frame, role: "img", "aria-label": "Histogram" }, bars);
}

function statisticsOf(part) {
  return part.statistics.map((number) => {
    const row = read("Statistics", data.statistics[number]);
    return section(`Values: ${row.title.toLowerCase()}`, histogram(row.histogram), factList(row.facts));
  });
}

function sourceOf(part) {
  return section(
    "Source",
    data.cited[part.cited].map(([label, site]) => excerpt(label, site)),
  );
}

function overlayNotes(part) {
  const overlay = currentOverlay();
  const { lines, tips } = lookOf(overlay, part);
  return (
    overlay.name !== "shapes" &&
    section(
      overlay.name,
      [...lines, ...tips].map((text) => html("p", {}, text)),
    )
  );
}

function outputsOf(part, axis) {
  const { parts } = currentGraph();
  const results = resultsOf(part);
  const row = (port) => valueRow(port, { axis, after: port[0] !== part.id && linkTo(parts[port[0]]) });
  return section(
    isVariable(part) ? "Shape" : results.length > 1 ? "Outputs" : "Output",
    someOf(results, row),
  );
}

function inputsOf(op) {
  const { parts } = currentGraph();
  const named = op.inputs.map((port, place) => [data.slots[op.slots][place] ?? String(place), port]);
  const rows = (isWeight) =>
    someOf(
      named.filter(([, [source]]) => (parts[source].form === "parameter") === isWeight),
      ([slot, port]) =>
        valueRow(
          port,
          isWeight
            ? { before: linkTo(parts[port[0]], slot) }
            : { before: slot, after: linkTo(parts[port[0]]) },
        ),
    );
  return [section("Inputs", rows(false)), section("Parameters", rows(true))];
}

function heading(part) {
  const title = briefTitleOf(part);
  const others = new Set([part.kind, part.op, part.symbol || part.path]);
  const subtitle = [...others].filter((each) => each && each !== title).join(" · ");
  return html("hgroup", {}, html("h2", {}, title), subtitle && html("p", {}, subtitle));
}

function opDetails(op, axis) {
  const readers = [...new Set(op.users)];
  return [
    heading(op),
    noticesAbout(currentGraph(), [op]),
    outputsOf(op, axis),
    overlayNotes(op),
    statisticsOf(op),
    inputsOf(op),
    section("Attributes", factList(data.facts[op.attrs])),
    sourceOf(op),
    isVariable(op) && weightCharts(op.path, byId("panel").clientWidth - 32),
    section(isVariable(op) ? "About" : "Cost", factList(data.facts[op.facts])),
    section(
      "Read by",
      readers.length > 0 &&
        html(
          "div",
          { class: "places" },
          someOf(readers, (each) => linkTo(each)),
        ),
    ),
  ];
}

function chainDetails(chain) {
  const last = chain.children.at(-1);
  const articles = chain.children.map((op) => html("article", {}, opDetails(op, null)));
  return [state.axis !== null && html("article", {}, outputsOf(last, state.axis)), articles];
}

function blockDetails(block) {
  const isInView = block.id === state.level;
  return [
    heading(block),
    !isInView &&
      html(
        "div",
        { class: "places" },
        button("Open", () => enter(block)),
      ),
    noticesAbout(currentGraph(), opsOf(block)),
    block.id === 0 && graphNotes(),
    outputsOf(block, state.axis),
    block.id > 0 && overlayNotes(block),
    section("Cost", factList(data.facts[block.facts])),
    sourceOf(block),
  ];
}

function graphNotes() {
  const { notes, parts } = currentGraph();
  const { name, summary } = currentOverlay();
  const inputs = parts.filter((part) => part.form === "input");
  return [
    [...notes, ...data.remarks].map((text) => html("p", {}, text)),
    section(
      name,
      summary.map((text) => html("p", {}, text)),
    ),
    section(
      "Inputs",
      someOf(inputs, (part) => valueRow([part.id, 0], { before: linkTo(part) })),
    ),
  ];
}

function edgeDetails(level, row) {
  const { parts } = currentGraph();
  const { source, target, values } = read("Edge", row);
  const [from, to] = [source, target].map((place) => parts[level.boxes[place].part]);
  const makers = [...new Set(values.map(([part]) => parts[part]))];
  return [
    html("hgroup", {}, html("h2", {}, linkTo(from), " → ", linkTo(to)), html("p", {}, "edge")),
    section(
      "Carries",
      values.map((port) => valueRow(port, { after: linkTo(parts[port[0]]) })),
    ),
    makers.map(statisticsOf),
    sourceOf(makers[0]),
  ];
}

export function detailsPanel() {
  const block = currentGraph().parts[state.level];
  const [part, edge] = [selectedPart() ?? block, block.level.edges[state.edge]];
  if (edge) return edgeDetails(block.level, edge);
  if (part.form === "chain") return chainDetails(part);
  return part.level ? blockDetails(part) : opDetails(part, state.axis);
}
