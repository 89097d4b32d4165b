// The frame of the page: its menus and tabs, and starting the rest.

import { startCanvas } from "./canvas.js";
import { data, graphTitles, notices, training } from "./data.js";
import { detailsPanel } from "./details.js";
import { button, byId, html, put } from "./dom.js";
import { startKeys, switchTheme } from "./keys.js";
import { noticesPanel } from "./notices.js";
import { startOutline } from "./outline.js";
import { startSearch } from "./search.js";
import { begin, currentGraph, currentMoment, currentOverlay, go, showGraph, state, watch } from "./state.js";
import { drawStop, graphsWithMoments, stepperPanel } from "./stepper.js";
import { startTraining } from "./training.js";

/** `titles` has one for each value of the state's `key`, or false where there is nothing to show. */
function startTabs(holder, key, titles) {
  const shown = Object.entries(titles).filter(([, title]) => title);
  const tabs = shown.map(([name, title]) => button(title, () => go({ [key]: name }), { role: "tab" }));
  put(holder, tabs);
  watch(
    () => [state[key]],
    () => {
      for (const [place, tab] of tabs.entries())
        tab.setAttribute("aria-selected", shown[place][0] === state[key]);
    },
  );
}

function onChoice(menu, choose) {
  menu.addEventListener("change", () => choose(menu.value));
}

function startMenus() {
  const [graphs, overlays] = [byId("graphs"), byId("overlays")];
  put(
    graphs,
    graphTitles.map((title, value) => html("option", { value }, `${value + 1}. ${title}`)),
  );
  graphs.hidden = graphTitles.length < 2;
  onChoice(graphs, (value) => showGraph(Number(value)));
  onChoice(overlays, (overlay) =>
    go({ overlay, mode: "graph", tab: currentMoment() ? "details" : state.tab }),
  );
  watch(
    () => [state.graph, state.overlay],
    () => {
      const option = ({ name, looks }) =>
        html("option", { value: name }, looks.length ? name : `${name} (none)`);
      put(overlays, currentGraph().overlays.map(option));
      [graphs.value, overlays.value] = [state.graph, currentOverlay().name];
    },
  );
}

function startPanel() {
  const count =
    notices.length > 0 && html("span", { class: `count ${notices[0].severity}` }, String(notices.length));
  const initialization = graphsWithMoments.length > 0 && "Initialization";
  startTabs(byId("tabs"), "tab", {
    details: "Details",
    notices: [data.notices_title, count],
    initialization,
  });
  const panels = { notices: noticesPanel, initialization: stepperPanel };
  const selection = () => [state.graph, state.level, state.part, state.edge, state.axis, state.overlay];
  watch(
    () => [
      state.tab,
      state.tab === "notices" || (state.tab === "initialization" ? state.graph : `${selection()}`),
    ],
    () => {
      byId("panel").scrollTop = 0;
      put(byId("panel"), (Object.hasOwn(panels, state.tab) ? panels[state.tab] : detailsPanel)());
    },
  );
  watch(() => [currentMoment()], drawStop);
}

/** On a phone. A sheet that hides the graph gives way when something in the graph is chosen. */
function startSheet() {
  const { dataset } = document.body;
  byId("sheet").addEventListener("click", () => {
    dataset.sheet = { most: "least", least: "half" }[dataset.sheet] ?? "most";
  });
  const giveWay = () => {
    if (dataset.sheet === "most") dataset.sheet = "half";
  };
  byId("panel").addEventListener(
    "click",
    (event) => event.target.closest(".places, .link") && giveWay(),
    true,
  );
}

function showMode() {
  const isTraining = state.mode === "training";
  [byId("stage").hidden, byId("outline").hidden, byId("training").hidden] = [
    isTraining,
    isTraining,
    !isTraining,
  ];
}

if (training) startTabs(byId("modes"), "mode", { graph: "Graph", training: "Training" });
watch(() => [state.mode], showMode);
startPanel(); // It reads its own size, which costs nothing until the others have changed theirs.
startSheet();
startMenus();
startOutline();
startCanvas();
startTraining();
startSearch();
startKeys();
byId("theme").addEventListener("click", switchTheme);
begin();
