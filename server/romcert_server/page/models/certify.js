// From a model over a range of parameters to one with the full bound at a chosen design.

import { go } from "../base/address.js";
import { change } from "../base/api.js";
import { withUnit } from "../base/digits.js";
import { html } from "../base/preact.js";
import { Button } from "../parts/buttons.js";
import { Card, Writes, useRelated } from "../parts/layout.js";
import { varied } from "./system.js";

function Offer({ model, parameters }) {
  const solver = useRelated("solver", model.solver);
  const design = varied(model).map(
    ({ name, unit }) => `${name}\u00a0=\u00a0${withUnit(parameters[name], unit)}`,
  );
  async function certify() {
    const job = { model: model.id, solver: solver.id, parameters };
    go(`jobs/${(await change("POST", "jobs/certify", job)).id}`);
  }
  return solver && html`
    <${Card} title="Before you sign off this design">
      <p>
        This model's bound is statistical over the range of its parameters. Certifying runs the
        solver at ${design.join(", ")}, for a new model whose bound holds there for every input in
        range.
      </p>
      <div class="actions submit"><${Button} act=${certify}>Certify this design<//></div>
    <//>`;
}

/** Only a linear solver has a worst case, and only such a one can be certified. */
export const Certify = ({ model, parameters }) =>
  model.offers("worst-case") &&
  varied(model).length > 0 && html`
    <${Writes}><${Offer} model=${model} parameters=${parameters} /><//>`;
