// What the form for a job starts with.

import { call, find, withQuery } from "../base/api.js";
import { when } from "../base/words.js";
import { NO_SYSTEM, loadSystem } from "../solvers/system.js";

/** The `solver` and its `system`, a `spec` to start from, and the `source` of that, in words. */
export async function loadDefaults({ solver: chosen, from }, options) {
  const solvers = await call("solvers?limit=1000", options);
  const job = from && (await find(`jobs/${from}`, options));
  const ofStoredRuns = job && !job.solver;
  const solver = ofStoredRuns
    ? null
    : (solvers.find(({ id }) => id === (chosen ?? job?.solver)) ?? solvers[0]);
  if (solver === undefined) return null;
  const system = solver ? await loadSystem(solver, options) : NO_SYSTEM;
  const start = job
    ? {
        spec: await call(`jobs/${job.id}/spec`, options),
        source: `Filled in from ${mention(job)}.`,
      }
    : await ofSolver(solver, system, options);
  return { solvers, solver, system, ...start };
}

const mention = ({ kind, created }) =>
  `the ${kind === "check" ? "check" : "job"} of ${when(created)}`;

/** The ranges that it was last checked in, or else those that it announces. None is made up. */
async function ofSolver({ id, info, checks }, { inputs, ownInputs }, options) {
  const extent = (index) =>
    ownInputs.reduce(
      ([low, high], row) => [Math.min(low, row[index]), Math.max(high, row[index])],
      [Infinity, -Infinity],
    );
  const own = {
    horizon: info.horizon,
    input_range: info.input_range ?? (ownInputs && inputs.map((_, index) => extent(index))),
  };
  const jobs = checks ? await call(withQuery("jobs", { solver: id, limit: 20 }), options) : [];
  const last = jobs.find(({ kind, state }) => kind !== "verify" && state === "succeeded");
  if (!last)
    return {
      spec: own,
      source: (own.horizon || own.input_range) && "Filled in from what the solver announces.",
    };
  const {
    horizon = own.horizon,
    input_range,
    parameters,
  } = await call(`jobs/${last.id}/settings`, options);
  return {
    spec: {
      horizon,
      parameters,
      input_range: Array.isArray(input_range) ? input_range : own.input_range,
    },
    source: `Filled in from ${mention(last)}.`,
  };
}
