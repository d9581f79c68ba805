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
  const next = solver
    ? html`<div class="actions submit"><${Button} act=${certify}>Certify this design<//></div>`
    : html`<p class="quiet">Its solver is not here, so use <code>romcert certify</code>.</p>`;
  return solver !== undefined && html`
    <${Card} title="Before you sign off this design">
      <p>
        This bound holds at most designs, and yours may be an exception. Certifying learns a new
        model at ${design.join(", ")}, whose bound holds there for every input in range. That
        costs as much solver time as any job for one design.
      </p>
      ${next}
    <//>`;
}

/** Only a linear solver has a worst case, and only such a one can be certified. */
export const Certify = ({ model, parameters }) =>
  model.offers("worst-case") &&
  varied(model).length > 0 && html`
    <${Writes}><${Offer} model=${model} parameters=${parameters} /><//>`;
