// The columns of an answer, each with its name, unit, values and bounds.

import { quantity } from "../base/words.js";

export const column = (rows, index) => rows.map((row) => Number(row[index]));

/** What a model does not bound has infinite bounds, so that it never looks exact. */
export function tracesOf(quantities, values, bounds) {
  return quantities.map((each, index) => ({
    ...each,
    values: column(values, index),
    bounds: bounds ? column(bounds, index) : values.map(() => Infinity),
  }));
}

export const outputTraces = (model, run) => tracesOf(model.outputs, run.outputs, run.output_bound);

/** The last row holds until the end of the run. */
export const inputTraces = ({ inputs }, signal) =>
  inputs.map(({ name, unit }, index) => ({
    name,
    unit,
    values: column([...signal, signal.at(-1)], index),
    held: true,
  }));

/** Each has the `key` of its field. */
export async function loadEntryTraces(model, more, entries, options) {
  if (!entries.length) return [];
  const run = await more({ entries, states: true, entry_bound: true }, options);
  const fieldOf = (entry) => model.fields.findLast(({ first }) => first <= entry);
  const quantities = entries.map((entry, index) => ({
    ...quantity(run.entry_labels[index]),
    entry,
    key: fieldOf(entry).key,
  }));
  return tracesOf(quantities, run.states, run.entry_bound);
}

export const timeAxis = ({ time, dt }, steps) => ({
  ...time,
  values: Array.from({ length: steps + 1 }, (_, step) => step * dt),
});
