// Finding a block, an op or a parameter by its name, its kind or its shape.

import { ancestry, briefTitleOf, isVariable, resultsOf, shapeText, titleOf, typeOf } from "./data.js";
import { byId, html, put } from "./dom.js";
import { currentGraph, reveal, state, watch } from "./state.js";

const MAX_MATCHES = 50;
const query = byId("query");
const matchList = byId("matches");
let matches = [];
let activeMatch = 0;

/** As one can type it: in lower case, and with ASCII for the signs. */
function typed(text) {
  return text.toLowerCase().replace(/[–−]/g, "-").replaceAll("×", "x");
}

/** Sizes between commas, so that a run of them is found as text. */
function sizesIn(text) {
  return `,${text.match(/\d+|\?/g)?.join(",") ?? ""},`;
}

function searchIndex(graph) {
  const shapes = new Map();
  const sizesOf = (part) =>
    part.types.map((type, output) => {
      if (!shapes.has(type)) shapes.set(type, sizesIn(shapeText(typeOf(graph, [part.id, output]))));
      return shapes.get(type);
    });
  // The ops of a chain or a span are found themselves.
  graph.searchIndex ??= graph.parts
    .filter((part) => part.id > 0 && part.form !== "chain" && part.form !== "span")
    .map((part) => {
      const names = [part.path, part.name, part.symbol, part.kind, part.op].map(typed);
      return { part, names, words: names.join(" "), sizes: sizesOf(part).join(" ") };
    });
  return graph.searchIndex;
}

/** Every word must match. One such as 64x56x56, 64,56 or (1, 64) may also match sizes in a row. */
function matching(graph, text) {
  const wanted = typed(text).trim();
  const words = wanted.replace(/(?<=[\d?]) *([,x]) *(?=[\d?])/g, "$1").split(/\s+/);
  const tests = words.map((word) => {
    const sizes = /^\(?[\d?]+([,x][\d?]+)*,?\)?$/.test(word) && sizesIn(word);
    return (entry) => entry.words.includes(word) || (sizes && entry.sizes.includes(sizes));
  });
  const rank = ({ part, names }) => (names.includes(wanted) ? 0 : isVariable(part) ? 2 : 1);
  const found = searchIndex(graph).filter((entry) => tests.every((test) => test(entry)));
  return [0, 1, 2].flatMap((each) => found.filter((entry) => rank(entry) === each).map(({ part }) => part));
}

function closeMatches() {
  matchList.hidden = true;
  query.setAttribute("aria-expanded", false);
}

function chooseMatch(part) {
  closeMatches();
  reveal(part);
  byId("canvas").focus();
}

function placeText(part) {
  if (briefTitleOf(part) === part.path) return part.path;
  const names = ancestry(part).map((each) => each.id > 0 && each.form !== "repeat" && each.name);
  return [...names.slice(0, -1).filter(Boolean), briefTitleOf(part)].join(" › ");
}

function drawMatches() {
  const graph = currentGraph();
  const option = (part, index) => {
    const [result] = resultsOf(part);
    return html(
      "div",
      {
        id: `match-${index}`,
        role: "option",
        "aria-selected": index === activeMatch,
        click: () => chooseMatch(part),
      },
      html("b", {}, placeText(part)),
      html(
        "span",
        {},
        titleOf(part) !== part.kind && part.kind,
        " ",
        result && shapeText(typeOf(graph, result)),
      ),
    );
  };
  const count =
    matches.length > MAX_MATCHES ? `The first ${MAX_MATCHES} of ${matches.length}` : matches.length;
  put(
    matchList,
    matches.slice(0, MAX_MATCHES).map(option),
    html("p", {}, count ? `${count} in this graph` : "Nothing in this graph matches."),
  );
  matchList.hidden = false;
  query.setAttribute("aria-expanded", true);
  query.setAttribute("aria-activedescendant", `match-${activeMatch}`);
  byId(`match-${activeMatch}`)?.scrollIntoView({ block: "nearest" });
}

function runSearch() {
  [matches, activeMatch] = [query.value.trim() ? matching(currentGraph(), query.value) : [], 0];
  if (query.value.trim()) drawMatches();
  else closeMatches();
}

export function nextMatch(direction) {
  if (!matches.length) return;
  activeMatch = (activeMatch + direction + matches.length) % matches.length;
  reveal(matches[activeMatch]);
}

function onSearchKey(event) {
  const count = Math.min(matches.length, MAX_MATCHES);
  const direction = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (direction && count) {
    activeMatch = (activeMatch + direction + count) % count;
    drawMatches();
  } else if (event.key === "Enter" && count) chooseMatch(matches[activeMatch]);
  else if (event.key === "Escape") {
    query.blur();
    byId("canvas").focus();
  } else return;
  event.preventDefault();
}

export function startSearch() {
  query.addEventListener("input", runSearch);
  query.addEventListener("focus", runSearch);
  query.addEventListener("blur", closeMatches);
  query.addEventListener("keydown", onSearchKey);
  // Otherwise the field would lose the focus, and the list would close before the click.
  matchList.addEventListener("mousedown", (event) => event.preventDefault());
  watch(
    () => [state.graph],
    () => {
      matches = [];
    },
  );
}
