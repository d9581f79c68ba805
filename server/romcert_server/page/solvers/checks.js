// What the checks found out about a solver.

import { html } from "../base/preact.js";
import { capitalised } from "../base/words.js";
import { Badge, Rows, prose } from "../parts/layout.js";

export function Fitness({ checks }) {
  const [tone, text] = !checks
    ? ["", "not checked"]
    : checks.fit
      ? ["good", "fit"]
      : ["bad", "unfit"];
  return html`<${Badge} tone=${tone}>${text}<//>`;
}

/** True or false, once a check has told. */
export const isLinear = (checks) => checks?.findings.find(({ name }) => name === "degree")?.passed;

/** In a solver that is fit, a check that failed is only a note. */
export function Findings({ checks: { findings, fit } }) {
  const marks = {
    true: ["yes", "passed"],
    false: fit ? ["note", "note"] : ["no", "failed"],
    null: ["", "not tested"],
  };
  const row = ({ name, passed, detail, remedy }) => [
    html`
      <span class="mark ${marks[passed][0]}" role="img" aria-label=${marks[passed][1]} />
      ${capitalised(name)}`,
    html`${prose(detail)} <span class="quiet">${prose(remedy)}</span>`,
  ];
  return html`<${Rows} rows=${findings.map(row)} />`;
}
