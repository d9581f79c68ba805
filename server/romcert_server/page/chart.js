// A line over time, with a band around it.

import { h } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, BOTTOM, TOP, RIGHT] = [480, 300, 72, 46, 12, 18];

function scale(values, from, to) {
  const finite = values.filter(Number.isFinite);
  let low = finite.reduce((a, b) => Math.min(a, b), finite[0] ?? 0);
  let high = finite.reduce((a, b) => Math.max(a, b), low);
  if (high - low <= 1e-12 * Math.abs(high)) [low, high] = [low - 1, high + 1];
  const unit = 10 ** Math.floor(Math.log10((high - low) / 5));
  const gap = [1, 2, 5, 10].map((m) => m * unit).find((each) => (high - low) / each <= 6);
  const map = (value) => from + ((value - low) / (high - low)) * (to - from);
  const first = Math.ceil(low / gap);
  map.ticks = Array.from({ length: Math.floor(high / gap + 1e-9) - first + 1 }, (_, i) => (first + i) * gap);
  return map;
}

function label(value) {
  const rounded = +value.toPrecision(8);
  return rounded && (Math.abs(rounded) < 1e-3 || Math.abs(rounded) >= 1e5) ? rounded.toExponential() : `${rounded}`;
}

export function chart(title, timeLabel, times, values, widths = [], kind = "value") {
  const edges = [1, -1].map((sign) => widths.map((width, k) => values[k] + sign * width));
  const x = scale(times, LEFT, WIDTH - RIGHT);
  const y = scale([values, edges].flat(2), HEIGHT - BOTTOM, TOP);
  const points = (series) => series.flatMap((v, k) => (Number.isFinite(v) ? [`${x(times[k])},${y(v)}`] : []));
  const text = (at, height, anchor, words) => h("svg:text", { x: at, y: height, "text-anchor": anchor }, words);
  return h("div", {}, h("h3", {}, title),
    h(`svg:svg.chart.${kind}`, { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title },
      y.ticks.map((tick) => [
        h("svg:line.grid", { x1: LEFT, x2: WIDTH - RIGHT, y1: y(tick), y2: y(tick) }),
        text(LEFT - 8, y(tick) + 4, "end", label(tick))]),
      x.ticks.map((tick) => text(x(tick), HEIGHT - BOTTOM + 21, "middle", label(tick))),
      text((LEFT + WIDTH - RIGHT) / 2, HEIGHT - 3, "middle", timeLabel),
      h("svg:polygon.band", { points: [...points(edges[0]), ...points(edges[1]).reverse()].join(" ") }),
      h("svg:polyline.line", { points: points(values).join(" ") })));
}
