// A solver's quantities, by name and unit.

import { call } from "../base/api.js";
import { counted, dotted, quantity } from "../base/words.js";

/** For a job that learns from stored runs, or whose solver is deleted. */
export const NO_SYSTEM = { dt: 0, inputs: [], outputs: [], parameters: [] };

export async function loadSystem({ id, info }, options) {
  const outline = await call(`solvers/${id}/outline`, options);
  const unitOf = (name) => (Object.hasOwn(info.units, name) ? info.units[name] : "");
  return {
    dt: info.dt,
    time: { name: "time", unit: unitOf("time") },
    inputs: outline.inputs.map(quantity),
    outputs: outline.outputs.map(quantity),
    parameters: Object.entries(info.parameters).map(([name, range]) => ({
      name,
      unit: unitOf(name),
      range,
    })),
    ownInputs: outline.own_inputs,
  };
}

export const sizesOf = ({ state_size, input_size, dt, parameters }) => {
  const varied = Object.keys(parameters).length;
  return dotted(
    counted(state_size, "state"),
    dt ? counted(input_size, "input") : "steady",
    varied && counted(varied, "parameter"),
  );
};

/** What tells two solvers of one name apart. */
export const identityOf = ({ name, urls, info }) =>
  dotted(
    urls.length > 1 ? `${urls[0]} and ${urls.length - 1} more` : urls[0],
    info.name !== name && info.name,
    info.version && `version ${info.version}`,
  );
