// A model's page: the coordinator's sections, downloads, and a panel that predicts.

import { call, download, request } from "./api.js";
import { chart } from "./chart.js";
import { card, choice, field, form, h } from "./dom.js";

const MOST_CHARTS = 8;
const SHAPES = {
  sine: (t, frequency) => Math.sin(2 * Math.PI * frequency * t),
  step: () => 1,
  square: (t, frequency) => ((frequency * t) % 1 < 0.5 ? 1 : -1),
  noise: () => 2 * Math.random() - 1,
};
const short = (number) => +number.toPrecision(3);

function charts(run, labels) {
  const plot = (title, ...curves) => chart(title, labels.time, run.times, ...curves);
  const column = (rows, i) => rows?.map((row) => Number(row[i]));
  const outputs = (run.outputs?.[0] ?? []).slice(0, MOST_CHARTS).map((_, i) =>
    plot(`${labels.outputs[i]}${run.output_bound ? ", in its error band" : ""}`, column(run.outputs, i), column(run.output_bound, i)));
  const bound = run.error_bound?.map(Number);
  const moved = () => plot("Distance from the reference state", run.reduced.map((z) => Math.hypot(...z)), bound);
  return [...(outputs.length ? outputs : [moved()]), ...(bound ? [plot("Bound on the error of the state", bound, [], "bound")] : [])];
}

const parameterFields = (model) => Object.values(model.parameters).map(([min, max], i) =>
  field(model.labels.parameters[i], `parameter${i}`, (min + max) / 2, { min, max }));
const parameterValues = (model, values) =>
  Object.fromEntries(Object.keys(model.parameters).map((name, i) => [name, +values[`parameter${i}`]]));

function steadyPanel(id, model) {
  const [note, results] = [h("p.warning"), h("dl.rows")];
  async function submit(values) {
    const run = await call(`models/${id}/predict`, "POST", { parameters: parameterValues(model, values) });
    const outputs = model.labels.outputs.map((label, i) =>
      [label, `${+run.outputs[0][i].toPrecision(7)} ± ${short(run.output_bound[0][i])}`]);
    const rows = [...outputs, ["Bound on the error of the state", `${short(run.error_bound[0])}`]];
    note.textContent = run.note ?? "";
    results.replaceChildren(...rows.flatMap(([label, text]) => [h("dt", {}, label), h("dd", {}, text)]));
  }
  return card("Try parameters", form("Predict", submit, h("div.fields", {}, parameterFields(model))), note, results);
}

function predictionPanel(id, model) {
  const [note, results] = [h("p.warning"), h("div.charts")];
  const [low, high] = model.input_range?.map((end) => end[0]) ?? [-1, 1];
  const steps = Math.min(model.horizon ?? 500, 20000);

  async function submit(values) {
    const inputs = Array.from({ length: +values.steps }, (_, k) => Array.from({ length: model.input_size }, (_, i) =>
      values.channel === "all" || +values.channel === i
        ? +values.offset + values.amplitude * SHAPES[values.shape](k * model.dt, +values.frequency)
        : 0));
    const run = await call(`models/${id}/predict`, "POST", { inputs, parameters: parameterValues(model, values) });
    note.textContent = run.note ?? "";
    results.replaceChildren(...charts(run, model.labels));
  }
  const channels = Object.fromEntries(model.labels.inputs.map((label, i) => [`${i}.`, label]));
  const signal = model.input_size > 0 && [
    choice("Signal", "shape", { sine: "Sine", step: "Step", square: "Square wave", noise: "White noise" }),
    choice("Applied to", "channel", { all: "All inputs", ...channels }),
    field("Amplitude", "amplitude", short((high - low) / 2) || 1),
    field("Offset", "offset", Math.abs(low + high) < 0.2 * (high - low) ? 0 : short((low + high) / 2)),
    field("Frequency", "frequency", short(3 / (steps * model.dt))),
  ];
  const fields = h("div.fields", {}, signal, field("Steps", "steps", steps, { step: 1, min: 1, max: 100000 }),
    parameterFields(model));
  return card("Try an input", form("Predict", submit, fields), note, results);
}

export async function modelView(id) {
  const [record, sections, formats] = await Promise.all([call(`models/${id}`), request(`models/${id}/page`), call("formats")]);
  const error = h("p.error", { role: "alert" });
  const stem = record.name.replace(/[^\w-]+/g, "-");
  const buttons = Object.entries(formats).map(([suffix, title]) => {
    const save = () => download(`models/${id}/export/${suffix}`, `${stem}.${suffix}`).then(() => "", (problem) => problem.message);
    return h("button", { onclick: async () => (error.textContent = await save()) }, title);
  });
  const body = h("div");
  body.innerHTML = await sections.text(); // the coordinator's template escapes all text
  body.querySelector(".figures").before((record.summary.dt ? predictionPanel : steadyPanel)(id, record.summary));
  return h("div", {}, h("div.heading", {}, h("h1", {}, record.name), h("div.actions", { "aria-label": "Downloads" }, buttons)), error, body);
}
