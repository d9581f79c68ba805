// The form that submits a job.

import { call } from "./api.js";
import { card, choice, field, form, h, quiet } from "./dom.js";

const TRAINING = { any: "Any input in the range", step: "A step", sine: "A sine", chirp: "A chirp", random: "Random signals" };

function spec(values, solver) {
  const [low, high, frequency] = [+values.low, +values.high, +values.frequency];
  const swing = { offset: (low + high) / 2, amplitude: (high - low) / 2 };
  const signal = {
    step: { kind: "step", amplitude: high },
    sine: { kind: "sine", frequency, ...swing },
    chirp: { kind: "chirp", end_frequency: frequency, ...swing },
    random: { kind: "random", count: 4, max_frequency: frequency, ...swing },
  }[values.training];
  const ranges = Object.keys(solver.info.parameters).map((name, i) => [name, [+values[`low${i}`], +values[`high${i}`]]]);
  const time = { horizon: +values.horizon, input_range: [low, high], inputs: signal ? [signal] : [] };
  return {
    name: values.name || null,
    ...(solver.info.dt ? time : {}),
    parameters: Object.fromEntries(ranges),
    [values.goal]: +values.size,
    ...JSON.parse(values.more.trim() || "{}"),
  };
}

export async function newJobView() {
  const solvers = await call("solvers?limit=1000");
  if (!solvers.length) return card("New job", h("p", {}, "First add a solver on the ", h("a", { href: "#/" }, "overview"), "."));

  const [inputs, parameters] = [h("div"), h("div.fields")];
  const picker = choice("Solver", "solver", Object.fromEntries(solvers.map((each, i) => [i, each.name])));
  picker.classList.add("double");
  function pick(index) {
    const { parameters: ranges, units } = solvers[index].info;
    inputs.hidden = !solvers[index].info.dt;
    const label = (name) => (Object.hasOwn(units, name) ? `${name} [${units[name]}]` : name);
    parameters.replaceChildren(...Object.entries(ranges).flatMap(([name, [low, high]], i) => [
      field(`${label(name)}, from`, `low${i}`, low), field(`${label(name)}, to`, `high${i}`, high)]));
  }
  picker.addEventListener("change", (event) => pick(event.target.value));
  pick(0);

  const goal = choice("Size the model by", "goal", { tolerance: "Tolerance", rank: "Rank" });
  const size = field("Tolerance or rank", "size", "0.001");
  goal.addEventListener("change", (event) => (size.lastChild.value = event.target.value === "rank" ? 10 : 0.001));
  const training = choice("Train on", "training", TRAINING);
  training.classList.add("double");
  inputs.append(h("h3", {}, "Inputs"),
    h("div.fields", {}, training, field("Lowest input", "low", -1), field("Highest input", "high", 1),
      field("Frequency, up to", "frequency", 1), field("Steps", "horizon", 500, { step: 1, min: 1 })),
    quiet("For a solver that is not affine, only random signals earn a bound: a statistical one."));

  async function submit(values) {
    const solver = solvers[values.solver];
    await call("jobs", "POST", { solver: solver.id, kind: values.kind, spec: spec(values, solver) });
    location.hash = "#/";
  }
  return h("div", {}, h("h1", {}, "New job"), h("section.card", {}, form("Submit job", submit,
    h("div.fields", {}, picker, field("Name", "name", "", { type: "text", required: false }),
      choice("Do", "kind", { learn: "Learn a model", plan: "Only plan" })),
    inputs,
    parameters,
    h("h3", {}, "Model"),
    h("div.fields", {}, goal, size),
    h("label", {}, "Further options, as JSON", h("textarea", { name: "more", rows: 2, placeholder: '{"max_steps": 2000}' })))));
}
