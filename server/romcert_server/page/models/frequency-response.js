// The gain and phase of a linear model, against frequency.

import { call } from "../base/api.js";
import { inwards, short } from "../base/digits.js";
import { html, useMemo } from "../base/preact.js";
import { labelOf, quantity } from "../base/words.js";
import { Button } from "../parts/buttons.js";
import { Choice, Group, RangeFields, rangeValues } from "../parts/fields.js";
import { useOwnForm } from "../parts/form.js";
import { Card } from "../parts/layout.js";
import { Charts } from "./charts.js";
import { EntrySearch } from "./entries.js";
import { ParameterFields, parameterValues, readParameters } from "./parameters.js";
import { Note } from "./prediction.js";
import { Question } from "./question.js";

const INTERVALS = 300;

const frequencyOf = ({ time: { unit } }) => ({
  name: "frequency",
  unit: unit === "s" ? "Hz" : unit && `1/${unit}`,
});

/** In degrees, with no jumps by a whole turn. */
function unwrapped(phases) {
  let latest = phases[0];
  return phases.map((phase) => (latest = phase - 360 * Math.round((phase - latest) / 360)));
}

function tracesOf(found, input) {
  const source = quantity(found.inputs[input]);
  return found.outputs.map(quantity).flatMap(({ name, unit }, output) => {
    const part = (key) => found[key].map((rows) => Number(rows[output][input]));
    const per = unit && source.unit && `${unit} per ${source.unit}`;
    return [
      {
        name: `Gain of ${name}`,
        unit: per,
        values: part("gain"),
        bounds: part("bound"),
        logarithmic: true,
      },
      {
        name: `Phase of ${name}`,
        unit: "°",
        values: unwrapped(part("phase")),
        bounds: part("phase_bound").map((each) => (each < 180 ? each : Infinity)),
      },
    ];
  });
}

function Response({ model, found, input }) {
  const traces = useMemo(() => tracesOf(found, input), [found]);
  const along = { ...frequencyOf(model), values: found.frequencies, logarithmic: true };
  return html`
    <${Note} model=${model} note=${found.note} />
    <${Card} title="Response to ${model.inputs[input].name}">
      <${Charts} along=${along} traces=${traces} />
    <//>`;
}

function Target({ model }) {
  const {
    values: { entry },
    set,
  } = useOwnForm();
  return html`
    ${entry && html`
      <p class="source">
        <span>Of ${entry.label}</span>
        ${model.outputs.length > 0 && html`
          <${Button} kind="plain" act=${() => set("entry", null)}>Back to the outputs<//>`}
      </p>`}
    <${EntrySearch}
      model=${model}
      label="Of one entry of the state"
      pick=${(chosen) => set("entry", chosen)}
    />`;
}

export function FrequencyResponse({ model }) {
  const { dt, horizon, inputs, outputs } = model;
  const frequency = frequencyOf(model);
  // From a tenth of a cycle in a run to a cycle in two steps.
  const defaults = {
    input: "0",
    ...rangeValues("band", [[Number(short(0.1 / horizon / dt, 2)), inwards([0, 0.5 / dt])[1]]]),
    ...parameterValues(model),
  };
  async function ask(read) {
    const { input, entry } = read.values;
    const [low, high] = read.range("band0", { unit: frequency.unit, positive: true });
    const body = read.done({
      frequencies: Array.from({ length: INTERVALS + 1 }, (_, k) =>
        Math.min(low * (high / low) ** (k / INTERVALS), high),
      ),
      entries: entry || !outputs.length ? [entry?.index ?? 0] : null,
      parameters: readParameters(read, model),
    });
    return {
      found: await call(`${model.route}/frequency-response`, { body }),
      input: Number(input),
    };
  }
  return html`
    <${Question}
      model=${model}
      draft="response/${model.id}"
      defaults=${defaults}
      label="Find the response"
      ask=${ask}
      Answer=${Response}
    >
      <${Group} title="A sine at one input">
        <${Choice}
          name="input"
          label="Input"
          options=${inputs.map((each, index) => [index, labelOf(each)])}
        />
        <${RangeFields} name="band0" of=${frequency} />
        <${Target} model=${model} />
      <//>
      <${ParameterFields} model=${model} />
    <//>`;
}
