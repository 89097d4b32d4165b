// Excerpts of the user's source.

import { data, read } from "./data.js";
import { button, html, put } from "./dom.js";

const NEAR = 2; // lines on each side, until more are asked for

function siteAt(number) {
  const site = read("Site", data.sites[number]);
  return { ...site, file: read("File", data.files[site.file]) };
}

export function siteText(number) {
  const { file, line } = siteAt(number);
  return `${file.name}:${line}`;
}

/** Cut wherever its colour changes, or the marked span starts or ends. Python counts whole characters. */
function colouredLine(text, colours, indent, marked) {
  const letters = [...text];
  const cuts = new Set([indent, letters.length, ...colours.flatMap((each) => each.slice(0, 2)), ...marked]);
  const places = [...cuts].filter((each) => each >= indent).sort((one, other) => one - other);
  return places.slice(1).map((end, index) => {
    const start = places[index];
    const colour = colours.find(([from, to]) => from <= start && start < to)?.[2];
    const isMarked = marked[0] <= start && start < marked[1];
    return html(isMarked ? "mark" : "span", { class: colour }, letters.slice(start, end).join(""));
  });
}

function codeLines({ file, line, start, end }, reach) {
  const numbers = [line];
  while (numbers[0] > line - reach && numbers[0] - 1 in file.lines) numbers.unshift(numbers[0] - 1);
  while (numbers.at(-1) < line + reach && numbers.at(-1) + 1 in file.lines) numbers.push(numbers.at(-1) + 1);
  const indent = Math.min(
    ...numbers.map((each) => file.lines[each].search(/\S/)).filter((each) => each >= 0),
  );
  return numbers.map((number) => {
    const marked = number === line ? [start, end] : [];
    const code = colouredLine(file.lines[number], file.colours[number] ?? [], indent, marked);
    return html(
      "div",
      { class: number === line ? "cited" : null },
      html("i", {}, String(number)),
      html("code", {}, code),
    );
  });
}

/** Its file and line, and the code there if the page holds it. */
export function excerpt(label, number) {
  const site = siteAt(number);
  const caption = html("figcaption", {}, html("b", {}, siteText(number)), html("span", {}, label));
  if (!(site.line in site.file.lines)) return html("figure", {}, caption);
  const code = html("div", { class: "code" }, codeLines(site, NEAR));
  const more = button("more", () => {
    const isWhole = code.classList.toggle("whole");
    put(code, codeLines(site, isWhole ? Infinity : NEAR));
    put(more, isWhole ? "less" : "more");
    code.scrollTop = code.querySelector(".cited").offsetTop - code.clientHeight / 2;
  });
  caption.append(more);
  return html("figure", {}, caption, code);
}
