// The model as a file, with what each form lacks.

import { call, download, withQuery } from "../base/api.js";
import { useLoaded } from "../base/loading.js";
import { html } from "../base/preact.js";
import { Form, Submit, useForm } from "../parts/form.js";
import { Card, Loaded, prose } from "../parts/layout.js";
import { ParameterFields, parameterValues, readParameters } from "./parameters.js";

const USES = {
  npz: "The whole model, for romcert on any machine.",
  json: "The same as text.",
  html: "The certificate, the job and its accuracy in one file, for a design review.",
  fmu: "FMI 2.0 co-simulation, for Simulink, Modelica tools and others.",
  "fmi3.fmu": "FMI 3.0 co-simulation.",
  c: "One source file, for a controller or your own program.",
  mat: "State-space matrices, for MATLAB.",
};

function Download({ model, format: { suffix, title, needs_parameters } }) {
  const form = useForm(parameterValues(model));
  function save(read) {
    const values = Object.entries(read.done(needs_parameters ? readParameters(read, model) : {}));
    const query = values.map((pair) => ["parameter", pair.join("=")]);
    return download(withQuery(`${model.route}/export/${suffix}`, query), `${model.name}.${suffix}`);
  }
  return html`
    <${Form} form=${form} submit=${save}>
      ${needs_parameters && html`
        <${ParameterFields} model=${model} title="At these parameter values" />`}
      <${Submit} label="Download ${title}" primary=${false} />
    <//>`;
}

const Format = ({ model, format }) => html`
  <li class="format" aria-label=${format.title}>
    <div>
      <strong>${format.title}</strong> <span class="quiet">.${format.suffix}</span>
      <p class=${format.refusal ? "quiet" : ""}>
        ${prose(format.refusal ?? USES[format.suffix] ?? "")}
      </p>
      ${format.lacks.map(
        (text) => html`<p class="warning">${prose(text)}</p>`,
      )}
    </div>
    ${!format.refusal && html`<${Download} model=${model} format=${format} />`}
  </li>`;

export function Downloads({ model }) {
  const formats = useLoaded((options) => call(`${model.route}/exports`, options), [model]);
  const listed = (found) => html`
    <ul class="items">
      ${found.map(
        (format) => html`<${Format} model=${model} format=${format} />`,
      )}
    </ul>`;
  return html`<${Card}><${Loaded} from=${formats}>${listed}<//><//>`;
}
