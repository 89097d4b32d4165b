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

/** The characters from `from` to `to`, cut wherever their colour changes. */
function coloured(letters, colours, from, to) {
  const cuts = [
    from,
    ...colours.flatMap((each) => each.slice(0, 2)).filter((at) => from < at && at < to),
    to,
  ];
  return cuts.slice(1).map((end, index) => {
    const colour = colours.find(([first, last]) => first <= cuts[index] && cuts[index] < last)?.[2];
    return html("span", { class: colour }, letters.slice(cuts[index], end).join(""));
  });
}

/** Python counts whole characters, where a JavaScript string counts some as two. */
function colouredLine(text, colours, indent, [start = Infinity, end = Infinity]) {
  const piece = (from, to) => coloured([...text], colours, Math.max(from, indent), to);
  return [piece(0, start), start < end && html("mark", {}, piece(start, end)), piece(end, Infinity)];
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
