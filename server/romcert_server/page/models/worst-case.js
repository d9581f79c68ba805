// The highest and lowest values that any input in range can give.

import { go } from "../base/address.js";
import { call } from "../base/api.js";
import { drafts } from "../base/drafts.js";
import { typed } from "../base/entry.js";
import { html, useMemo, useState } from "../base/preact.js";
import { Button } from "../parts/buttons.js";
import { Group, Radios, RangeFields, rangeValues } from "../parts/fields.js";
import { Card } from "../parts/layout.js";
import { StepsField } from "../parts/steps.js";
import { Certify } from "./certify.js";
import { Charts } from "./charts.js";
import { LimitFields, Verdict, limitValues, readLimits } from "./limit.js";
import { ParameterFields, parameterValues, readParameters } from "./parameters.js";
import { Peaks } from "./peaks.js";
import { predictionDraft } from "./predict.js";
import { Note } from "./prediction.js";
import { Question } from "./question.js";
import { StartFields, readStart, startValues } from "./start.js";
import { inputTraces, timeAxis } from "./traces.js";

const EXTENTS = [
  [false, "The outputs"],
  [true, "Also every entry (slower)"],
];

function WorstInput({ model, found, side, index, parameters, limit, start }) {
  const signal = found[`${side}_inputs`][index];
  const name = `The input for the ${side}est ${found.names[index]}`;
  const charts = useMemo(
    () => ({ along: timeAxis(model, signal.length), traces: inputTraces(model, signal) }),
    [signal],
  );
  function predict() {
    const draft = predictionDraft(model);
    drafts.set(draft, {
      ...drafts.get(draft),
      ...parameterValues(model, parameters),
      ...limit,
      ...start,
      source: "table",
      tables: [{ name, signal }],
    });
    go(model.route);
  }
  return html`
    <${Card}
      title=${name}
      actions=${html`<${Button} act=${predict}>Predict this input<//>`}
    >
      <${Charts} ...${charts} tone="green" />
    <//>`;
}

function Extremes({ model, found, subjects, parameters, limit, start }) {
  const [check] = found.limits;
  const first = {
    side: check?.lower ? "low" : "high",
    index: Math.max(subjects.indexOf(limit.subject), 0),
  };
  const [shown, setShown] = useState(first);
  const chooser = (side, index) => html`
    <${Button}
      kind="plain"
      aria-pressed=${side === shown.side && index === shown.index}
      act=${() => setShown({ side, index })}
      aria-label="Its input: ${side}est ${found.names[index]}"
    >
      Its input
    <//>`;
  return html`
    ${check && html`<${Verdict} check=${check} runs="for every input in these ranges" />`}
    <${Note} model=${model} note=${found.note} />
    <${Card} title="Over every input in these ranges">
      <${Peaks} lowest=${found.lowest} highest=${found.highest} extra=${chooser} />
    <//>
    <${WorstInput}
      model=${model}
      found=${found}
      parameters=${parameters}
      limit=${limit}
      start=${start}
      ...${shown}
    />
    <${Certify} model=${model} parameters=${parameters} />`;
}

export function WorstCase({ model }) {
  // Not rounded: a narrower range would understate the worst case.
  const ranges = rangeValues(
    "input",
    model.inputs.map(({ range }) => range),
  );
  const defaults = {
    ...ranges,
    horizon: typed(model.horizon),
    fields: !model.outputs.length,
    ...startValues(),
    ...parameterValues(model),
    ...limitValues(model),
  };
  async function ask(read) {
    const { subject, relation, limit } = read.values;
    const wanted = [...model.outputs, ...(read.values.fields ? model.fields : [])].map(
      ({ key }) => key,
    );
    const subjects = [...new Set(limit?.trim() ? [...wanted, subject] : wanted)];
    const body = read.done({
      of: subjects,
      input_range: model.inputs.map(({ unit }, index) => read.range(`input${index}`, { unit })),
      horizon: read.number("horizon", { whole: true }),
      initial_state: readStart(read, model),
      parameters: readParameters(read, model),
      limits: readLimits(read),
    });
    const found = await call(`${model.route}/worst-case`, { body });
    const [{ parameters }, start] = [body, startValues(read.values)];
    return { found, subjects, parameters, start, limit: { subject, relation, limit } };
  }
  return html`
    <${Question}
      model=${model}
      draft="worst/${model.id}"
      defaults=${defaults}
      label="Find the worst case"
      ask=${ask}
      Answer=${Extremes}
    >
      <${Group} title="Input ranges" hint="Each input may do anything within its range.">
        ${model.inputs.map(
          (input, index) => html`<${RangeFields} name="input${index}" of=${input} />`,
        )}
        <${StepsField} system=${model} />
      <//>
      ${model.outputs.length > 0 && html`
        <${Group} title="Find it for">
          <${Radios} name="fields" label="Find it for" options=${EXTENTS} />
        <//>`}
      <${StartFields} model=${model} />
      <${ParameterFields} model=${model} />
      <${LimitFields} model=${model} />
    <//>`;
}
