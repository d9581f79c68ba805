// A steady model's outputs over the range of one parameter, with the others as they were asked.

import { useLoaded } from "../base/loading.js";
import { html, useState } from "../base/preact.js";
import { labelOf } from "../base/words.js";
import { Picker } from "../parts/fields.js";
import { Loaded } from "../parts/layout.js";
import { Charts } from "./charts.js";
import { varied } from "./system.js";
import { tracesOf } from "./traces.js";

const INTERVALS = 200;

export function Sweep({ model, asked, more, limitOf }) {
  const [index, setIndex] = useState(0);
  const swept = useLoaded(
    async (options) => {
      const {
        name,
        unit,
        range: [low, high],
      } = varied(model)[index];
      const values = Array.from({ length: INTERVALS + 1 }, (_, k) =>
        Math.min(low + ((high - low) * k) / INTERVALS, high),
      );
      const { outputs, output_bound } = await more(
        { parameters: { ...asked.parameters, [name]: values } },
        options,
      );
      const only = (runs) => runs?.map(([state]) => state);
      return {
        along: { name, unit, values },
        traces: tracesOf(model.outputs, only(outputs), only(output_bound)),
      };
    },
    [index],
  );
  return html`
    <div class="fields wide">
      <${Picker}
        label="Vary"
        options=${varied(model).map((each, place) => [place, labelOf(each)])}
        value=${index}
        pick=${setIndex}
      />
    </div>
    <${Loaded} from=${swept}>
      ${(found) => html`<${Charts} ...${found} limitOf=${limitOf} />`}
    <//>`;
}
