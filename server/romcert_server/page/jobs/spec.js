// From a job's options to the values of the form, and back.

import { percent } from "../base/digits.js";
import { typed } from "../base/entry.js";
import { rangeValues } from "../parts/fields.js";
import { LABELS, numbersOf, rangesOf, signalText } from "./options.js";

const GOALS = ["output_tolerance", "tolerance", "rank"];
/** Characters of JSON. A longer option, such as a basis, is kept as it is and not shown. */
const EDITABLE = 2000;

const text = (value) => (value == null ? "" : typed(value));
const shareText = (value) => (value == null ? "" : typed(percent(value)));
const given = (options) => Object.entries(options).filter(([, value]) => value != null);

export function valuesOf(spec, system) {
  const goal = GOALS.find(
    (name) => spec[name] != null && (name !== "output_tolerance" || system.outputs.length),
  );
  const onForm = (name) =>
    GOALS.includes(name) ? name === goal : Object.hasOwn(LABELS, name) && offers(system, name);
  const others = given(spec).filter(([name]) => !onForm(name));
  const kept = others.filter(([, value]) => JSON.stringify(value).length > EDITABLE);
  const more = others.filter((option) => !kept.includes(option));
  const ranges = system.parameters.map(({ name, range }) =>
    [spec.parameters?.[name] ?? range].flat(),
  );
  const allowed = numbersOf(spec.output_tolerance, system.outputs);
  const signals = (offers(system, "inputs") && spec.inputs) || [];
  return {
    name: spec.name ?? "",
    ...rangeValues("input", rangesOf(spec.input_range, system.inputs)),
    horizon: text(spec.horizon),
    tables: signals.map((signal, index) => ({
      name: `Signal ${index + 1}`,
      signal,
      note: signal.kind && signalText(signal),
    })),
    ...rangeValues(
      "parameter",
      ranges.map((ends) => [ends[0], ends.at(-1)]),
    ),
    goal: goal ?? "",
    tolerance: shareText(spec.tolerance),
    ...Object.fromEntries(allowed.map((value, index) => [`allowed${index}`, text(value)])),
    rank: text(spec.rank),
    coverage: shareText(spec.coverage),
    max_steps: text(spec.max_steps),
    kept,
    more: more.length
      ? `{\n${more.map(([name, value]) => `  "${name}": ${JSON.stringify(value)}`).join(",\n")}\n}`
      : "",
  };
}

/** Whether the form for this system has a place for the option. */
export function offers({ dt, inputs, parameters }, name) {
  return Boolean(
    {
      horizon: dt,
      input_range: inputs.length,
      inputs: inputs.length,
      parameters: parameters.length,
    }[name] ?? true,
  );
}

/** Signals bring their own range and length, and a check needs neither. */
export function specOf(read, system, kind) {
  const { tables, goal, kept } = read.values;
  const optional = tables.length > 0 || kind === "check";
  const readers = {
    name: () => read.text("name") || undefined,
    input_range: () => inputRanges(read, system, optional),
    horizon: () => read.number("horizon", { whole: true, optional }),
    inputs: () => (tables.length ? tables.map(({ signal }) => signal) : undefined),
    parameters: () =>
      Object.fromEntries(
        system.parameters.map((each, index) => [each.name, setting(read, each, index)]),
      ),
    tolerance: () => read.number("tolerance", { share: true }),
    output_tolerance: () =>
      system.outputs.map(({ unit }, index) =>
        read.number(`allowed${index}`, { unit, positive: true }),
      ),
    rank: () => read.number("rank", { whole: true }),
    coverage: () => read.number("coverage", { share: true, optional: true }),
    max_steps: () => read.number("max_steps", { whole: true, optional: true }),
  };
  const wanted = Object.keys(readers).filter((name) =>
    GOALS.includes(name) ? name === goal : offers(system, name),
  );
  const own = Object.fromEntries(
    given(Object.fromEntries(wanted.map((name) => [name, readers[name]()]))),
  );
  return read.done({
    ...Object.fromEntries(kept),
    ...own,
    ...read.parsed("more", (json) => further(json, own)),
  });
}

function inputRanges(read, { inputs }, optional) {
  const empty = inputs.every(
    (_, index) => !read.text(`input${index}.from`) && !read.text(`input${index}.to`),
  );
  return optional && empty
    ? undefined
    : inputs.map(({ unit }, index) => read.range(`input${index}`, { unit }));
}

function setting(read, { unit, range }, index) {
  const [name, rules] = [`parameter${index}`, { unit, within: range }];
  const [low, high] = read.text(`${name}.to`)
    ? read.range(name, rules)
    : [read.number(`${name}.from`, rules)];
  return high === undefined || low === high ? low : [low, high];
}

function further(json, own) {
  let options;
  try {
    options = JSON.parse(json || "{}");
  } catch {
    // The browser's own message is for programmers.
  }
  if (options?.constructor !== Object)
    throw new Error('Write these as JSON, with decimal points: {"seed": 1, "theta": 0.5}.');
  const twice = Object.keys(options).find((name) => Object.hasOwn(own, name));
  if (twice)
    throw new Error(`“${twice}” is set above, as “${LABELS[twice]}”. Give it once.`);
  return options;
}
