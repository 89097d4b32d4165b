// The history of training: charts over the same steps, with one cursor.

import { Chart, numberText, sampleAt } from "./chart.js";
import { notices, read, training } from "./data.js";
import { button, byId, html, put, section } from "./dom.js";
import { currentGraph, go, reveal, state, watch } from "./state.js";

const HUES = ["blue", "orange", "green", "purple", "yellow"]; // Red is kept for what went wrong.
const HEIGHTS = { loss: 190, "gradient norm": 190, "update ratio": 190 };
const MIN_DRAG = 8; // pixels
const panels = (training?.panels ?? []).map(([title, rows]) => ({
  title,
  tracks: rows.map((row) => read("Track", row)),
}));
const view = { range: [1, training?.steps], step: training?.steps, readouts: [] };

function usualValue({ values }) {
  const finite = values.filter((each) => each !== null).sort((one, other) => one - other);
  return finite[Math.floor(finite.length / 2)] ?? 0;
}

/** All, if they are few. Or else the first to run away, and those that are usually greatest and least. */
function chooseTones() {
  const weights = panels.find((panel) => panel.title === "gradient norm")?.tracks ?? [];
  for (const { title, tracks } of panels) {
    const judged = title === "update ratio" ? weights : tracks; // A weight has one colour in both its charts.
    const first = judged.slice(0, 1).filter((each) => each.onset);
    const rest = judged.slice(first.length);
    const ranked = rest.map((each) => [usualValue(each), each]).sort((one, other) => other[0] - one[0]);
    const named =
      rest.length <= HUES.length
        ? rest
        : [...ranked.slice(0, 2), ...ranked.slice(-2)].map(([, each]) => each);
    const tones = new Map([
      ...first.map((each) => [each.name, "red"]),
      ...named.map((each, place) => [each.name, HUES[place]]),
    ]);
    for (const track of tracks) track.tone = tones.get(track.name);
  }
}

export function pointAtStep(step) {
  view.step = Math.min(Math.max(step, view.range[0]), view.range[1]);
  for (const show of view.readouts) show();
}

export function moveStep(direction) {
  pointAtStep(view.step + direction * Math.ceil((view.range[1] - view.range[0]) / 200));
}

function zoomTo(range) {
  view.range = range;
  drawTraining();
}

export function zoomSteps(factor) {
  const reach = Math.max(Math.round((view.range[1] - view.range[0]) / 2 / factor), 2);
  zoomTo([Math.max(view.step - reach, 1), Math.min(view.step + reach, training.steps)]);
}

export function showStep(step) {
  Object.assign(view, { range: [1, training.steps], step });
  go({ mode: "training" });
  drawTraining();
  byId("training").focus();
}

function trackKey(track) {
  const part = track.path && currentGraph().parts.find((each) => each.path === track.path);
  const { step, value } = sampleAt(track, view.step);
  return html(
    "span",
    {},
    html("i", { class: `edge-key tone-${track.tone ?? "plain"}` }),
    part ? button(track.name, () => reveal(part), { class: "link" }) : track.name,
    html("b", {}, value === undefined ? "–" : numberText(value)),
    step < view.step && ` at step ${step}`,
  );
}

function drawPanel({ title, tracks }, width, rules) {
  const chart = new Chart(tracks, view.range, width, HEIGHTS[title] ?? 110);
  const picture = chart.draw(title, rules);
  const keys = html("div", { class: "keys" });
  const named = tracks.filter((each) => each.tone);
  let [nearest, dragStart] = [null, null];
  view.readouts.push(() => {
    const others = tracks.length - named.length;
    const crowd =
      nearest && !nearest.tone ? trackKey(nearest) : others > 0 && html("span", {}, `${others} others`);
    chart.pointAt(view.step);
    put(keys, named.map(trackKey), crowd);
  });
  const follow = ({ offsetX, offsetY }) => {
    const step = chart.stepAt(offsetX);
    const distances = tracks.map(
      (each) => Math.abs(chart.y(sampleAt(each, step).value ?? null) - offsetY) || Infinity,
    );
    nearest = tracks[distances.indexOf(Math.min(...distances))];
    chart.light(nearest.tone ? null : nearest);
    pointAtStep(step);
  };
  picture.addEventListener("pointermove", follow);
  picture.addEventListener("pointerdown", (event) => {
    dragStart = event.pointerType === "touch" ? null : event.offsetX;
    follow(event);
  });
  picture.addEventListener("pointerup", ({ offsetX }) => {
    const range = [dragStart ?? offsetX, offsetX]
      .sort((one, other) => one - other)
      .map((x) => chart.stepAt(x));
    if (Math.abs(offsetX - dragStart) > MIN_DRAG && range[1] > range[0]) zoomTo(range);
    dragStart = null;
  });
  return section(title, picture, keys);
}

function drawTraining() {
  if (state.mode !== "training") return;
  const holder = byId("training");
  const [first, last] = view.range;
  const shown = training.epochs.filter(([, step]) => first <= step && step <= last);
  const rules = [
    ...(shown.length <= 40 ? shown.map(([epoch, step]) => [step, "epoch", `epoch ${epoch}`]) : []),
    ...notices
      .filter((each) => each.step && each.severity !== "note")
      .map(({ step, severity, title }) => [
        step,
        `finding tone-${severity === "error" ? "red" : "orange"}`,
        title,
      ]),
  ];
  const readout = html("b", {});
  view.readouts = [
    () => {
      const epoch = training.epochs.findLast(([, step]) => step <= view.step)?.[0];
      put(readout, `step ${view.step}`, epoch && `, epoch ${epoch}`);
    },
  ];
  const isZoomed = last - first < training.steps - 1;
  const zoom = isZoomed
    ? button("All steps", () => zoomTo([1, training.steps]))
    : "Drag across a chart to zoom.";
  put(
    holder,
    html("p", {}, training.summary.join(" ")),
    html("div", { class: "readout" }, readout, html("span", {}, zoom)),
    panels.map((panel) => drawPanel(panel, holder.clientWidth - 32, rules)),
  );
  pointAtStep(view.step);
}

/** The small charts of one parameter, for its details. */
export function weightCharts(path, width) {
  return panels.map(({ title, tracks }) => {
    const own = tracks
      .filter((each) => path && each.path === path)
      .map((each) => ({ ...each, tone: "blue" }));
    return own.length > 0 && section(title, new Chart(own, [1, training.steps], width, 100).draw(title));
  });
}

export function startTraining() {
  chooseTones();
  watch(() => [state.mode], drawTraining);
  window.addEventListener("resize", drawTraining);
}
