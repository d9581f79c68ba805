// The options that a job was given, in the words of the form.

import { call, find } from "../base/api.js";
import { count, percent, withUnit } from "../base/digits.js";
import { useLoaded } from "../base/loading.js";
import { html } from "../base/preact.js";
import { capitalised } from "../base/words.js";
import { Loaded, Related, Rows } from "../parts/layout.js";
import { timeOf } from "../parts/steps.js";
import { NO_SYSTEM, loadSystem } from "../solvers/system.js";
import { LABELS, numbersOf, rangesOf, signalText } from "./options.js";

const lines = (texts) =>
  texts.length > 0 &&
  texts.map(
    (text) => html`<div>${text}</div>`,
  );
const stated = (value, { name, unit }) => `${name}: ${withUnit([value].flat().join(" to "), unit)}`;
const each = (values, quantities) =>
  lines(values.map((value, index) => stated(value, quantities[index])));
const asJson = (value) => JSON.stringify(value, abridged).replace(/^"|"$/g, "");

/** Items of a list. More are data, not settings to read. */
const READABLE = 12;

function abridged(_, part) {
  if (part?.omitted) return `an array of ${part.omitted.join(" × ")}`;
  if (Array.isArray(part) && part.length > READABLE) return `a list of ${part.length}`;
  return part ?? undefined;
}

const SHOWN = {
  name: String,
  input_range: (given, { inputs }) => !given.omitted && each(rangesOf(given, inputs), inputs),
  horizon: (steps, system) => `${count(steps)}${system.dt ? `, or ${timeOf(steps, system)}` : ""}`,
  inputs: (signals) => lines([signals].flat().map((signal) => capitalised(signalText(signal)))),
  parameters: (given, { parameters }) =>
    lines(
      Object.entries(given).map(([name, value]) =>
        stated(value, parameters.find((one) => one.name === name) ?? { name }),
      ),
    ),
  tolerance: (share) => `${percent(share)} of the largest change`,
  output_tolerance: (given, { outputs }) =>
    !given.omitted && each(numbersOf(given, outputs), outputs),
  rank: count,
  coverage: percent,
  max_steps: count,
};

const auditRows = ({ model, inputs, parameters, sample, ...others }) => [
  ["Model", html`<${Related} noun="model" id=${model} />`],
  ["Inputs", inputs && capitalised(signalText(inputs))],
  [LABELS.parameters, parameters && SHOWN.parameters(parameters, NO_SYSTEM)],
  ["Audited steps", sample ? count(sample) : "All"],
  ...Object.entries(others).filter(([, value]) => value !== null).map(otherRow),
];

const otherRow = ([name, value]) => [html`<code>${name}</code>`, asJson(value)];

function rowsOf({ kind }, settings, system) {
  if (kind === "verify") return auditRows(settings);
  const given = Object.keys(settings).filter((name) => settings[name] !== null);
  const known = Object.keys(LABELS).filter((name) => given.includes(name));
  const sized = ["tolerance", "output_tolerance", "rank", "energy", "basis"].some((name) =>
    given.includes(name),
  );
  return [
    ...known.map((name) => [
      LABELS[name],
      SHOWN[name](settings[name], system) || asJson(settings[name]),
    ]),
    ["Accuracy", ["learn", "plan"].includes(kind) && !sized && "The best within reach"],
    ...Object.entries(settings)
      .filter(([name]) => given.includes(name) && !known.includes(name))
      .map(otherRow),
  ];
}

export function Settings({ job }) {
  const loaded = useLoaded(
    async (options) => {
      const solver = job.solver && (await find(`solvers/${job.solver}`, options));
      const system = solver ? await loadSystem(solver, options) : NO_SYSTEM;
      return rowsOf(job, await call(`jobs/${job.id}/settings`, options), system);
    },
    [job.id],
  );
  const solver = job.solver
    ? html`<${Related} noun="solver" id=${job.solver} />`
    : "None: it learns from stored runs";
  return html`
    <${Loaded} from=${loaded}>
      ${(rows) => html`<${Rows} rows=${[["Solver", solver], ...rows]} />`}
    <//>`;
}
