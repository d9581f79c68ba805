// The length of a run.

import { plain } from "../base/digits.js";
import { html } from "../base/preact.js";
import { Field } from "./fields.js";
import { useOwnForm } from "./form.js";
import { Reading } from "./reading.js";

export const timeOf = (steps, { dt, time }) => plain(steps * dt, time.unit);

export function StepsField({ system }) {
  const steps = new Reading(useOwnForm().values).number("horizon", { whole: true });
  const each = `steps of ${timeOf(1, system)}`;
  const hint = steps ? `To time ${timeOf(steps, system)}, in ${each}` : `The solver takes ${each}`;
  return html`<${Field} name="horizon" label="Steps" inputmode="numeric" hint=${hint} />`;
}
