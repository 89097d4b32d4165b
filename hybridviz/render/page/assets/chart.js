// One chart of values over training steps.

import { svg } from "./dom.js";

const LEFT = 52;
const RIGHT = 12;
const TOP = 8;
const BOTTOM = 20;
const LOG_RATIO = 50; // between the greatest and the least value, from which the scale is logarithmic

export function numberText(value) {
  if (value === null) return "not finite";
  const size = Math.abs(value);
  const rounded = Number(value.toPrecision(3));
  return size && (size < 1e-3 || size >= 1e5) ? rounded.toExponential() : String(rounded);
}

function linearTicks(low, high, count, least = 0) {
  const power = 10 ** Math.floor(Math.log10((high - low) / count));
  const step = Math.max(least, power * [1, 2, 5, 10].find((each) => (high - low) / (power * each) <= count));
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

function valueScale(tracks, [first, last], height) {
  let [low, high, smallest] = [Infinity, -Infinity, Infinity];
  for (const { steps, values } of tracks) {
    values.forEach((value, index) => {
      if (value === null || steps[index] < first || steps[index] > last) return;
      [low, high] = [Math.min(low, value), Math.max(high, value)];
      if (value > 0) smallest = Math.min(smallest, value);
    });
  }
  if (low > high) [low, high] = [0, 1];
  const isLog = low >= 0 && high > LOG_RATIO * smallest;
  if (isLog) [low, high] = [Math.log10(smallest), Math.log10(high)];
  const margin = (high - low) / 20 || Math.abs(high) / 10 || 1;
  [low, high] = [low - margin, high + margin];
  const place = (value) => TOP + ((high - value) / (high - low)) * (height - TOP - BOTTOM);
  const ticks = isLog ? linearTicks(low, high, 5, 1).map((each) => 10 ** each) : linearTicks(low, high, 5);
  // A logarithmic scale has no place for 0, which is then a gap.
  return { ticks, y: (value) => (value === null ? NaN : place(isLog ? Math.log10(value) : value)) };
}

export class Chart {
  /** It shows the steps of `range`. A track with no `tone` is one of the crowd. */
  constructor(tracks, range, width, height) {
    Object.assign(this, { tracks, range, width, height }, valueScale(tracks, range, height));
    this.cursor = svg("line", { class: "cursor", y1: TOP, y2: height - BOTTOM, visibility: "hidden" });
    this.lit = svg("path", { class: "curve lit" });
  }

  x(step) {
    const [first, last] = this.range;
    return LEFT + ((step - first) / (last - first)) * (this.width - LEFT - RIGHT);
  }

  stepAt(x) {
    const [first, last] = this.range;
    const step = Math.round(first + ((x - LEFT) / (this.width - LEFT - RIGHT)) * (last - first));
    return Math.min(Math.max(step, first), last);
  }

  has(step) {
    return this.range[0] <= step && step <= this.range[1];
  }

  pathOf({ steps, values }) {
    let isDrawing = false;
    const moves = steps.map((step, index) => {
      const [y, wasDrawing] = [this.y(values[index]), isDrawing];
      isDrawing = Number.isFinite(y) && this.has(step);
      return isDrawing ? `${wasDrawing ? "L" : "M"}${this.x(step).toFixed(1)} ${y.toFixed(1)}h0` : "";
    });
    return moves.join("");
  }

  bandOf({ bands, tone }) {
    const edge = (side) => bands.map((band) => [this.x(band[0]), this.y(band[side]), band[0]]);
    const points = [...edge(1), ...edge(2).reverse()].filter(
      ([, y, step]) => Number.isFinite(y) && this.has(step),
    );
    const bounded = points.map(([x, y]) => `${x},${Math.min(Math.max(y, TOP), this.height - BOTTOM)}`);
    return points.length > 0 && svg("polygon", { class: `band tone-${tone}`, points: bounded.join(" ") });
  }

  /** `rules` are lines across it, each a step with a class and a title. */
  draw(label, rules = []) {
    const { width, height, tracks } = this;
    const faults = new Set(
      tracks.flatMap(({ steps, values }) => steps.filter((_, index) => values[index] === null)),
    );
    const faultPlaces = new Set(
      [...faults].filter((step) => this.has(step)).map((step) => Math.round(this.x(step) / 10)),
    );
    const curve = (track) =>
      svg("path", { class: track.tone ? `curve tone-${track.tone}` : "curve crowd", d: this.pathOf(track) });
    const rule = ([step, style, title]) =>
      svg(
        "line",
        { class: style, x1: this.x(step), x2: this.x(step), y1: TOP, y2: height - BOTTOM },
        svg("title", {}, title),
      );
    return svg(
      "svg",
      { class: "chart", width, height, role: "img", "aria-label": label },
      this.ticks.map((value) => [
        svg("line", { class: "grid", x1: LEFT, x2: width - RIGHT, y1: this.y(value), y2: this.y(value) }),
        svg("text", { class: "level", x: LEFT - 6, y: this.y(value) + 4 }, numberText(value)),
      ]),
      linearTicks(...this.range, width / 90, 1).map((step) =>
        svg("text", { x: this.x(step), y: height - 4 }, step.toLocaleString("en")),
      ),
      rules.filter(([step]) => this.has(step)).map(rule),
      tracks.filter((each) => !each.tone).map(curve),
      tracks
        .filter((each) => each.tone)
        .toReversed()
        .map((each) => [this.bandOf(each), curve(each)]),
      [...faultPlaces].map((place) =>
        svg("text", { class: "toned tone-red", x: place * 10, y: TOP + 8 }, "×"),
      ),
      this.lit,
      this.cursor,
    );
  }

  pointAt(step) {
    this.cursor.setAttribute("visibility", this.has(step) ? "visible" : "hidden");
    for (const end of ["x1", "x2"]) this.cursor.setAttribute(end, this.x(step));
  }

  light(track) {
    this.lit.setAttribute("d", track ? this.pathOf(track) : "");
  }
}

/** Its last sample up to `step`, since most steps are not measured. */
export function sampleAt({ steps, values }, step) {
  const index = steps.findLastIndex((each) => each <= step);
  return { step: steps[index], value: values[index] };
}
