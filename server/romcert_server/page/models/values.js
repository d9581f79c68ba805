// The values of an answer, as tables.

import { short, valueAt } from "../base/digits.js";
import { html } from "../base/preact.js";
import { labelOf } from "../base/words.js";
import { useFirst } from "../parts/more.js";

const ROWS = 50;

export function ValuesOverTime({ along, traces }) {
  const [times, more] = useFirst(along.values, ROWS, "rows");
  const row = (time, step) => html`
    <tr>
      <th scope="row">${short(time, 10)}</th>
      ${traces.map(
        (each) => html`<td>${valueAt(each, step)}</td>`,
      )}
    </tr>`;
  return html`
    <div class="scrolls" tabindex="0" role="region" aria-label="Values">
      <table class="numbers">
        <thead>
          <tr>
            ${[along, ...traces].map(
              (each) => html`<th scope="col">${labelOf(each)}</th>`,
            )}
          </tr>
        </thead>
        <tbody>${times.map(row)}</tbody>
      </table>
    </div>
    ${more}`;
}

export function SteadyValues({ traces }) {
  const [shown, more] = useFirst(traces, ROWS, "values");
  const row = (each) => html`
    <tr>
      <th scope="row">${each.name}</th>
      <td><strong>${valueAt(each, 0, each.unit)}</strong></td>
    </tr>`;
  return html`
    <table class="numbers" aria-label="Values"><tbody>${shown.map(row)}</tbody></table>
    ${more}`;
}
