// The sections of the form for a job.

import { percent } from "../base/digits.js";
import { typed } from "../base/entry.js";
import { html } from "../base/preact.js";
import { Button } from "../parts/buttons.js";
import { Choice, Field, Group, RangeFields } from "../parts/fields.js";
import { Fault, useOwnForm } from "../parts/form.js";
import { Reading } from "../parts/reading.js";
import { Attachment, SignalTables } from "../parts/signal-tables.js";
import { StepsField } from "../parts/steps.js";
import { LABELS } from "./options.js";
import { offers } from "./spec.js";

const OWN_SIGNAL = "The solver's own signal";

function TrainingSignals({ solver, system: { inputs, ownInputs } }) {
  const {
    values: { tables },
    set,
  } = useOwnForm();
  const addOwn = () => set("tables", [...tables, { name: OWN_SIGNAL, signal: ownInputs }]);
  return html`
    <${Group}
      title=${LABELS.inputs}
      name="inputs"
      hint="Optional. Runs to fit the model to. With them, ranges and steps may be left empty."
    >
      <${SignalTables} route="solvers/${solver.id}/table" inputs=${inputs} multiple>
        ${ownInputs &&
        !tables.some(({ name }) => name === OWN_SIGNAL) && html`
          <${Button} act=${addOwn}>Add the solver's own signal<//>`}
      <//>
    <//>`;
}

export const Runs = ({ solver, system }) => html`
  ${offers(system, "input_range") && html`
    <${Group}
      title=${LABELS.input_range}
      name="input_range"
      hint="The bound is for inputs that stay within these."
    >
      ${system.inputs.map(
        (input, index) => html`<${RangeFields} name="input${index}" of=${input} />`,
      )}
    <//>`}
  ${offers(system, "horizon") && html`
    <${Group} title="Length of a run">
      <div class="fields"><${StepsField} system=${system} /></div>
    <//>`}
  ${offers(system, "parameters") && html`
    <${Group}
      title=${LABELS.parameters}
      name="parameters"
      hint="Leave “to” empty to fix one at a single value, which costs less."
    >
      ${system.parameters.map(
        (each, index) => html`<${RangeFields} name="parameter${index}" of=${each} />`,
      )}
    <//>`}
  ${offers(system, "inputs") && html`<${TrainingSignals} solver=${solver} system=${system} />`}`;

/** It says how it reads what was typed. */
function ShareField({ name, of, otherwise }) {
  const share = new Reading(useOwnForm().values).number(name, { share: true });
  return html`
    <${Field}
      name=${name}
      label=${LABELS[name]}
      hint=${share ? `${percent(share)} of ${of}` : otherwise}
    />`;
}

export function Accuracy({ system: { outputs } }) {
  const { goal } = useOwnForm().values;
  const goals = [
    ["", "The best within reach"],
    ["tolerance", "A share of the largest change"],
    ...(outputs.length ? [["output_tolerance", "An error in each output"]] : []),
    ["rank", "A rank"],
  ];
  const allowed = ({ name, unit }, index) => html`
    <${Field} name="allowed${index}" label="Error in ${name}" unit=${unit} />`;
  return html`
    <${Group} title="Accuracy">
      <div class="fields wide">
        <${Choice}
          name="goal"
          label="Aim for"
          options=${goals}
          hint=${!goal && "Down to 0.01% of the largest change"}
        />
        ${goal === "tolerance" && html`
          <${ShareField}
            name="tolerance"
            of="the largest change"
            otherwise="Such as ${typed(0.1)}% or ${typed(0.001)}"
          />`}
        ${goal === "rank" && html`
          <${Field}
            name="rank"
            label=${LABELS.rank}
            inputmode="numeric"
            hint="The number of the model's coordinates"
          />`}
      </div>
      ${goal === "output_tolerance" && html`
        <div class="fields">${outputs.map(allowed)}</div>
        <${Fault} name="output_tolerance" />`}
    <//>`;
}

export function Further() {
  const {
    values: { kept, more, coverage, max_steps },
    set,
  } = useOwnForm();
  const attachment = (option) => html`
    <${Attachment}
      name=${option[0]}
      detail="As in the earlier job"
      remove=${() =>
        set(
          "kept",
          kept.filter((each) => each !== option),
        )}
    />`;
  const unfold = (element) =>
    element && (more || coverage || max_steps || kept.length) && element.setAttribute("open", "");
  return html`
    <details class="further" ref=${unfold}>
      <summary>Budget and further options</summary>
      <div class="fields wide">
        <${Field}
          name="max_steps"
          label=${LABELS.max_steps}
          inputmode="numeric"
          hint="Default: the ceiling shown with the cost"
        />
        <${ShareField}
          name="coverage"
          of="runs or parameter values"
          otherwise="Of a statistical bound. Default: 95%"
        />
      </div>
      <${Field}
        as="textarea"
        name="more"
        label="Any other option of a job, as JSON"
        rows="3"
        placeholder='{"seed": 1}'
      />
      <ul class="attachments">
        ${kept.map(attachment)}
      </ul>
    </details>`;
}
