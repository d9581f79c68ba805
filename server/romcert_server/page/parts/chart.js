// A quantity along an axis, in its error band. The pointer or the arrow keys read its values.

import { plain, short, valueAt } from "../base/digits.js";
import { html, useLayoutEffect, useRef, useState } from "../base/preact.js";
import { labelOf } from "../base/words.js";

const HEIGHT = 210;
const FONT = "12px system-ui, sans-serif";
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const finite = (value) => (Number.isFinite(value) ? value : null);

/** Twelve digits drop the round-off of the ticks, and keep all that tells them apart. */
const tickLabels = (_, ticks) => ticks.map((tick) => (tick === null ? "" : short(tick, 12)));

function widthOf({ ctx }, labels) {
  ctx.save();
  ctx.font = FONT;
  const widths = (labels ?? []).map((label) => ctx.measureText(label).width);
  ctx.restore();
  return Math.ceil(Math.max(20, ...widths));
}

/** Grey, over the stretches where the bound is infinite. */
function shadeUnbounded(plot, x, bounds) {
  const { ctx, bbox } = plot;
  const at = (index) =>
    Math.min(Math.max(plot.valToPos(x[index], "x", true), bbox.left), bbox.left + bbox.width);
  ctx.beginPath();
  bounds.forEach((bound, index) => {
    const before = Math.max(index - 1, 0);
    if (bound === Infinity) ctx.rect(at(before), bbox.top, at(index) - at(before), bbox.height);
  });
  ctx.fillStyle = colour("line");
  ctx.fill();
}

function optionsOf(
  { along, values, bounds, limit, held, tone = "blue", logarithmic },
  width,
  point,
) {
  const axis = {
    font: FONT,
    stroke: colour("quiet"),
    values: tickLabels,
    grid: { stroke: colour("grid"), width: 1 },
    ticks: { show: false },
  };
  const line = { points: { show: false } };
  const edge = { ...line, stroke: colour("band"), width: 1 };
  const scale = (on) => ({ time: false, distr: on ? 3 : 1 });
  return {
    width,
    height: HEIGHT,
    padding: [10, 28, 0, 0],
    pxAlign: false,
    legend: { show: false },
    cursor: { y: false, points: { show: false } },
    scales: { x: scale(along.logarithmic), y: scale(logarithmic) },
    axes: [
      { ...axis, size: 26, space: 80, label: labelOf(along), labelFont: FONT, labelSize: 18 },
      { ...axis, size: (plot, labels) => widthOf(plot, labels) + 12 },
    ],
    series: [
      {},
      edge,
      edge,
      {
        stroke: colour(tone),
        width: 1.75,
        points: { show: values.length < 2 },
        ...(held && { paths: uPlot.paths.stepped({ align: 1 }) }),
      },
      { ...line, show: limit !== undefined, stroke: colour("red"), width: 1.25, dash: [6, 4] },
    ],
    bands: [{ series: [1, 2], fill: colour("band") }],
    hooks: {
      setCursor: [({ cursor }) => point(cursor.idx)],
      drawClear: [
        (plot) => bounds?.some(Number.isFinite) && shadeUnbounded(plot, along.values, bounds),
      ],
    },
  };
}

function dataOf({ along, values, bounds, limit, logarithmic }) {
  const shown = (value) => (logarithmic && value <= 0 ? null : finite(value));
  const edge = (sign) => values.map((value, index) => shown(value + sign * bounds?.[index]));
  return [along.values, edge(1), edge(-1), values.map(shown), values.map(() => limit ?? null)];
}

function bandText(bounds) {
  if (!bounds) return "";
  if (!bounds.some(Number.isFinite)) return "with no bound";
  return bounds.every(Number.isFinite) ? "in its error band" : "with no bound where it is grey";
}

/**
 * `along` has the `values` of the axis. `bounds` may be infinite, and
 * are absent for what is exact. `limit` is drawn as a line. A `held` value stays until the next.
 */
export function Chart(chart) {
  const { name, unit, along, values, bounds, limit } = chart;
  const [box, plot] = [useRef(), useRef()];
  const [pointed, setPointed] = useState(null);
  useLayoutEffect(() => {
    plot.current = new uPlot(
      optionsOf(chart, box.current.clientWidth, setPointed),
      dataOf(chart),
      box.current,
    );
    const resizing = new ResizeObserver(
      ([
        {
          contentRect: { width },
        },
      ]) => plot.current.setSize({ width, height: HEIGHT }),
    );
    resizing.observe(box.current);
    return () => {
      resizing.disconnect();
      plot.current.destroy();
    };
  }, [values, bounds, limit]);

  const last = values.length - 1;
  const index = Math.min(pointed ?? last, last);
  function onKeyDown(event) {
    const leap = Math.ceil(last / 10);
    const move = {
      ArrowLeft: -1,
      ArrowRight: 1,
      PageDown: -leap,
      PageUp: leap,
      Home: -last,
      End: last,
    }[event.key];
    if (move === undefined) return;
    event.preventDefault();
    const next = Math.min(Math.max(index + move, 0), last);
    plot.current.setCursor({ left: plot.current.valToPos(along.values[next], "x"), top: 0 }, false);
    setPointed(next);
  }
  const place = `at ${along.unit ? "" : `${along.name} `}${plain(along.values[index], along.unit)}`;
  const value = valueAt(chart, index, unit);
  const title = [labelOf({ name, unit }), bandText(bounds)];
  return html`
    <figure class="chart" aria-label=${title.filter(Boolean).join(", ")}>
      <figcaption><strong>${title[0]}</strong> <span class="quiet">${title[1]}</span></figcaption>
      <p class="readout">${value} <span class="quiet">${place}</span></p>
      <div
        ref=${box}
        tabindex="0"
        onKeyDown=${onKeyDown}
        role="slider"
        aria-label="Read ${name}"
        aria-valuemin="0"
        aria-valuemax=${last}
        aria-valuenow=${index}
        aria-valuetext="${value} ${place}"
      />
    </figure>`;
}
