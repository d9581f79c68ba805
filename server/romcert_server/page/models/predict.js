// The forms that ask for one run, or for one steady state.

import { call } from "../base/api.js";
import { inwards } from "../base/digits.js";
import { typed } from "../base/entry.js";
import { html } from "../base/preact.js";
import { Field, Group } from "../parts/fields.js";
import { rangeText } from "../parts/reading.js";
import { LimitFields, limitValues, readLimits } from "./limit.js";
import { ParameterFields, parameterValues, readParameters } from "./parameters.js";
import { Prediction } from "./prediction.js";
import { Question } from "./question.js";
import { SignalFields, readSignal, signalValues } from "./signal.js";
import { StartFields, readStart, startValues } from "./start.js";

export const predictionDraft = ({ id }) => `predict/${id}`;

/** `more(wanted)` asks for more of the same run. In a steady state, an output has no peak. */
async function runAt(route, read, model, given) {
  const [asked, limits] = read.done([
    { ...given, parameters: readParameters(read, model) },
    readLimits(read),
  ]);
  const steady = !model.dt || route === "steady-state";
  const more = (wanted, options) =>
    call(`${model.route}/${route}`, { ...options, body: { ...asked, ...wanted } });
  const run = await more({ limits, peaks: steady ? model.fields.map(({ key }) => key) : true });
  return { run, asked, more, steady, predicted: route === "predict", subject: read.values.subject };
}

export function Predict({ model }) {
  const defaults = {
    ...(model.dt && signalValues(model)),
    ...startValues(),
    ...parameterValues(model),
    ...limitValues(model),
  };
  const ask = (read) =>
    runAt("predict", read, model, {
      inputs: model.dt ? readSignal(read, model) : undefined,
      initial_state: readStart(read, model),
    });
  return html`
    <${Question}
      model=${model}
      draft=${predictionDraft(model)}
      defaults=${defaults}
      label="Predict"
      ask=${ask}
      Answer=${Prediction}
    >
      ${model.dt > 0 && html`<${SignalFields} model=${model} />`}
      <${StartFields} model=${model} />
      <${ParameterFields} model=${model} />
      <${LimitFields} model=${model} />
    <//>`;
}

export function SteadyState({ model }) {
  const levels = model.inputs.map(({ range = [0, 1] }, index) => [
    `level${index}`,
    typed(inwards(range)[1]),
  ]);
  const defaults = {
    ...Object.fromEntries(levels),
    ...parameterValues(model),
    ...limitValues(model),
  };
  const ask = (read) =>
    runAt("steady-state", read, model, {
      inputs: model.inputs.map(({ unit }, index) => read.number(`level${index}`, { unit })),
    });
  const field = ({ name, unit, range }, index) => html`
    <${Field} name="level${index}" label=${name} unit=${unit} hint=${range && rangeText(range)} />`;
  return html`
    <${Question}
      model=${model}
      draft="steady/${model.id}"
      defaults=${defaults}
      label="Find the steady state"
      ask=${ask}
      Answer=${Prediction}
    >
      <${Group} title="Inputs, held for ever">
        <div class="fields">${model.inputs.map(field)}</div>
      <//>
      <${ParameterFields} model=${model} />
      <${LimitFields} model=${model} />
    <//>`;
}
