// Highest and lowest values, with their bounds, times and places.

import { plain, plusMinus } from "../base/digits.js";
import { html } from "../base/preact.js";
import { useFirst } from "../parts/more.js";

const SHOWN = 12;

function Peak({ peak: { value, bound, unit, lowest, time, time_unit, place }, children }) {
  const where = [place, time !== null && `at ${time_unit ? "" : "time "}${plain(time, time_unit)}`]
    .filter(Boolean)
    .join(", ");
  return html`
    <td data-side=${lowest ? "Lowest" : "Highest"}>
      <strong>${plusMinus(value, bound, unit)}</strong>
      <p class="quiet">${where}</p>
      ${children}
    </td>`;
}

/** `extra(side, index)` adds to a cell. */
export function Peaks({ lowest, highest, extra }) {
  const [shown, more] = useFirst(highest, SHOWN, "peaks");
  const row = (peak, index) => html`
    <tr>
      <th scope="row">${peak.name}</th>
      <${Peak} peak=${lowest[index]}>${extra?.("low", index)}<//>
      <${Peak} peak=${peak}>${extra?.("high", index)}<//>
    </tr>`;
  return html`
    <table class="numbers peaks" aria-label="Peaks">
      <thead>
        <tr>
          <td />
          <th scope="col">Lowest</th>
          <th scope="col">Highest</th>
        </tr>
      </thead>
      <tbody>${shown.map(row)}</tbody>
    </table>
    ${more}`;
}
