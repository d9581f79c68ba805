// A chart for each of some traces.

import { html } from "../base/preact.js";
import { Chart } from "../parts/chart.js";
import { useFirst } from "../parts/more.js";

const SHOWN = 24;

export function Charts({ along, traces, limitOf, tone }) {
  const [shown, more] = useFirst(traces, SHOWN, "charts");
  const chart = ({ key, ...trace }) => html`
    <${Chart}
      key="${key} ${trace.name}"
      along=${along}
      tone=${tone}
      limit=${limitOf?.({ key })}
      ...${trace}
    />`;
  return html`
    <div class="charts">${shown.map(chart)}</div>
    ${more}`;
}
