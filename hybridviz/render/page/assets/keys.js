// The keyboard. Its letters are the debugger's where they do the same.

import { moveSelection, viewport } from "./canvas.js";
import { data, training } from "./data.js";
import { button, byId, factList, html, put } from "./dom.js";
import { nextNotice } from "./notices.js";
import { nextMatch } from "./search.js";
import { currentGraph, currentOverlay, enter, go, leave, selectedPart, showGraph, state } from "./state.js";
import { stepBy } from "./stepper.js";
import { moveStep, zoomSteps } from "./training.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const PAN = 80; // pixels

export function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark =
    dataset.theme === "auto" ? matchMedia("(prefers-color-scheme: dark)").matches : dataset.theme === "dark";
  dataset.theme = isDark ? "light" : "dark";
}

function nextOverlay(direction) {
  const shown = currentGraph().overlays.filter((each) => each.looks.length);
  const { name } = shown.at((shown.indexOf(currentOverlay()) + direction) % shown.length);
  go({ overlay: name, tab: state.tab === "initialization" ? "details" : state.tab });
}

function zoom(factor) {
  if (state.mode === "training") zoomSteps(factor);
  else if (factor) viewport.zoomBy(factor);
  else viewport.fit();
}

function switchMode() {
  if (training) go({ mode: state.mode === "training" ? "graph" : "training" });
}

function explainSize() {
  go({ tab: "details" });
  byId("panel").querySelector("button.size")?.focus();
}

// Of two keys, the first goes forwards.
const KEYS = [
  [["/"], "search by name, op or shape", () => byId("query").select()],
  [[";", ","], "the next or previous match", nextMatch],
  [["Enter"], "open the selected block", () => selectedPart() && enter(selectedPart())],
  [["Escape", "Backspace"], "go up, out of the block", leave],
  [["w"], "go to the sizes of the selection; Enter there says why", explainSize],
  [["]", "["], "the next or previous finding", nextNotice],
  [["s", "S"], "step through deferred initialization", stepBy],
  [["v", "V"], "the next or previous overlay", nextOverlay],
  [
    ["g", "G"],
    "the next or previous graph",
    (by) => showGraph((state.graph + by + data.graphs.length) % data.graphs.length),
  ],
  [["h"], "the history of training, or the graph again", switchMode],
  [["+", "-"], "zoom", (direction) => zoom(1.25 ** direction)],
  [["0"], "show all", () => zoom(0)],
  [["t"], "light or dark", switchTheme],
  [["?"], "these keys", () => byId("keys").showModal()],
];

function onArrow([right, down], isPanning) {
  if (state.mode === "training") moveStep(right);
  else if (isPanning) viewport.panBy(-right * PAN, -down * PAN);
  else moveSelection(right, down);
}

function onKey(event) {
  const { target, shiftKey } = event;
  const key = event.key === "=" ? "+" : event.key;
  const isTyping = target.matches("input[type=search]") || byId("keys").open;
  if (target.matches("select") && key.length > 1) return; // A menu keeps its arrows and Enter.
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const binding = KEYS.find(([keys]) => keys.includes(key));
  const isInPanel = target.closest("#panel");
  if (key === "Escape" && isInPanel) byId("canvas").focus();
  else if (key in ARROWS && !isInPanel && !(state.mode === "training" && ARROWS[key][1]))
    onArrow(ARROWS[key], shiftKey);
  else if (binding && !(key === "Enter" && target.matches("button, summary")))
    binding[2](binding[0][0] === key ? 1 : -1);
  else return;
  event.preventDefault();
}

export function startKeys() {
  const rows = [
    ["arrows", "select a neighbour; with Shift, pan"],
    ...KEYS.map(([keys, text]) => [keys.join("  "), text]),
  ];
  const mouse =
    "Drag or scroll to pan. Pinch, or scroll with Ctrl, to zoom. Double-click a block to open it.";
  put(
    byId("keys"),
    html("h2", {}, "Keys"),
    factList(rows),
    html("p", {}, mouse),
    button("Close", () => byId("keys").close()),
  );
  byId("help").addEventListener("click", () => byId("keys").showModal());
  document.addEventListener("keydown", onKey);
}
