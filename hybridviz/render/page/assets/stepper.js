// Stepping through deferred initialization, one op at a time.

import { data, graphTitles, read, typeOf } from "./data.js";
import { button, html, put, section } from "./dom.js";
import { chainOf } from "./sizes.js";
import { excerpt } from "./source.js";
import { currentGraph, currentMoment, go, reveal, select, state } from "./state.js";

// These stay the same elements from stop to stop, so that they keep the focus and a drag goes on.
const slider = html("input", {
  type: "range",
  min: 0,
  "aria-label": "Stop",
  input: () => stepTo(slider.valueAsNumber),
});
const counter = html("span", {});
const stopText = html("div", { "aria-live": "polite" });
const stepControls = html(
  "div",
  { class: "stepper" },
  button("←", () => stepBy(-1), { class: "icon", "aria-label": "Back", title: "Back (S)" }),
  button("→", () => stepBy(1), { class: "icon", "aria-label": "Step", title: "Step (s)" }),
  slider,
  counter,
);

export const graphsWithMoments = [...data.graphs.keys()].filter(
  (index) => read("Graph", data.graphs[index]).moments.length,
);

function stepTo(index) {
  const { moments, parts } = currentGraph();
  const moment = Math.min(Math.max(index, 0), Math.max(moments.length - 1, 0));
  const op = parts[moments[moment]?.op];
  if (op) reveal(op, { tab: "initialization", moment });
  else select({ tab: "initialization", mode: "graph", moment });
}

export function stepBy(direction) {
  if (graphsWithMoments.length) stepTo(state.moment + (currentMoment() ? direction : 0));
}

export function drawStop() {
  const [graph, moment] = [currentGraph(), currentMoment()];
  if (!moment) return;
  Object.assign(slider, { max: graph.moments.length - 1, value: state.moment });
  put(counter, `${state.moment + 1} of ${graph.moments.length}`);
  const weight = graph.parts[moment.part];
  const dim = weight && typeOf(graph, [weight.id, 0]).dims?.[moment.axis];
  put(
    stopText,
    html("hgroup", {}, html("h2", {}, moment.title), html("p", {}, moment.text)),
    dim && section("Why", chainOf(dim)),
    weight &&
      section(
        "Source",
        data.cited[weight.cited].map(([label, site]) => excerpt(label, site)),
      ),
  );
}

export function stepperPanel() {
  if (currentGraph().moments.length) return [stepControls, stopText];
  const show = (graph) => () => go({ graph, level: 0, part: null, edge: null, moment: 0, mode: "graph" });
  return [
    html("p", {}, "The parameters of this graph had their shapes when it began. They were inferred in:"),
    html(
      "div",
      { class: "places" },
      graphsWithMoments.map((index) => button(graphTitles[index], show(index))),
    ),
  ];
}
