// What the screens of a model know of it.

import { call, find } from "../base/api.js";
import { quantity } from "../base/words.js";

/** Null if there is no such model. */
export async function loadModel(id, options) {
  const record = await find(`models/${id}`, options);
  if (!record) return null;
  const { fields, outputs, own_inputs, example, state_unit, refusals } = await call(
    `models/${id}/outline`,
    options,
  );
  const { labels, dt, parameters, input_range, horizon } = record.summary;
  const rangeOf = (index) => input_range?.map((end) => end[index]);
  return {
    ...record,
    route: `models/${id}`,
    dt,
    time: quantity(labels.time),
    horizon: horizon ?? example.inputs?.length,
    inputs: labels.inputs.map((label, index) => ({ ...quantity(label), range: rangeOf(index) })),
    parameters: labels.parameters
      .map(quantity)
      .map((each) => ({ ...each, range: parameters[each.name] })),
    outputs,
    fields,
    stateUnit: state_unit,
    ownInputs: own_inputs,
    example,
    offers: (route) => refusals[route] === null,
  };
}

export const varied = ({ parameters }) => parameters.filter(({ range: [low, high] }) => low < high);
