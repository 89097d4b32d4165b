// Findings beside their source, or the edits of a comparison. Each leads to its place in a graph.

import { data, graphAt, notices, read, titleOf, training } from "./data.js";
import { button, byId, factList, html } from "./dom.js";
import { excerpt, siteText } from "./source.js";
import { go, reveal } from "./state.js";
import { showStep } from "./training.js";

const SEVERITY_TONES = {
  error: "red",
  warning: "orange",
  note: "muted",
  added: "blue",
  removed: "red",
  changed: "purple",
};
const OPEN_AT_FIRST = 3;
let currentNotice = -1;

function visitPlace([, graph, part]) {
  reveal(graphAt(graph).parts[part], { tab: "notices" }, graph);
}

function placeButton(place) {
  const [label, graph, part] = place;
  return button([html("code", {}, titleOf(graphAt(graph).parts[part])), label && ` ${label}`], () =>
    visitPlace(place),
  );
}

function fixEntry(row, index) {
  const { text, site, check } = read("Fix", row);
  return html(
    "div",
    { class: "fix" },
    html("h3", {}, index ? "or" : "fix", site !== null && html("span", {}, siteText(site))),
    html("code", {}, text),
    check && html("p", {}, check),
  );
}

function noticeBody({ places, step, cited, facts, details, fixes, about }) {
  const hasStep = step > 0 && training;
  return html(
    "div",
    {},
    html(
      "div",
      { class: "places" },
      places.map(placeButton),
      hasStep && button(`step ${step}`, () => showStep(step)),
    ),
    cited.map(([label, site]) => excerpt(label, site)),
    factList(facts),
    details.map((text) => html("p", {}, text)),
    fixes.map(fixEntry),
    about &&
      html("details", { class: "about" }, html("summary", {}, "What this means"), html("p", {}, about)),
  );
}

function noticeHeading({ severity, code, title }) {
  return [
    html("b", { class: `toned tone-${SEVERITY_TONES[severity]}` }, `${severity} ${code}`.trim()),
    " ",
    title,
  ];
}

/** Its body is made when it is first opened, since a comparison may have thousands. */
function noticeEntry(notice, index) {
  const isOpen = index < OPEN_AT_FIRST && notice.severity !== "note";
  const entry = html("details", { class: "notice" }, html("summary", {}, noticeHeading(notice)));
  const fill = () => entry.children.length === 1 && entry.append(noticeBody(notice));
  entry.addEventListener("toggle", fill);
  entry.open = isOpen;
  if (isOpen) fill();
  return entry;
}

let noticeEntries = null;

export function noticesPanel() {
  noticeEntries ??= notices.map(noticeEntry);
  const remarks = data.remarks.map((text) => html("p", { class: "mention" }, text));
  return [remarks, notices.length ? noticeEntries : html("p", {}, "There are none.")];
}

function openNotice(index) {
  currentNotice = index;
  const [place] = notices[index].places;
  if (place) visitPlace(place);
  else go({ tab: "notices" });
  noticeEntries[index].open = true;
  byId("panel").scrollTop = noticeEntries[index].offsetTop - 8;
}

export function nextNotice(direction) {
  const from = direction < 0 ? Math.max(currentNotice, 0) : currentNotice;
  if (notices.length) openNotice((from + direction + notices.length) % notices.length);
}

/** Links to those that concern any of these parts. */
export function noticesAbout(graph, parts) {
  const ids = new Set(parts.map((each) => each.id));
  return notices
    .map((notice, index) => [notice, index])
    .filter(([{ places }]) => places.some((place) => place[1] === graph.index && ids.has(place[2])))
    .slice(0, OPEN_AT_FIRST)
    .map(([notice, index]) => button(noticeHeading(notice), () => openNotice(index), { class: "mention" }));
}
