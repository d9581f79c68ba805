// Where the inputs of a prediction come from.

import { html } from "../base/preact.js";
import { Group, Radios } from "../parts/fields.js";
import { useOwnForm } from "../parts/form.js";
import { SignalTables } from "../parts/signal-tables.js";
import { ShapeFields, readShapes, shapeValues } from "./shapes.js";

export const signalValues = (model) => ({
  source: model.inputs.length ? "example" : "shapes",
  tables: [],
  ...shapeValues(model),
});

export function SignalFields({ model }) {
  const { source } = useOwnForm().values;
  const { inputs, example, ownInputs, route, summary } = model;
  if (!inputs.length)
    return html`<${ShapeFields} model=${model} />`;
  const sources = [
    ["example", example.title],
    ownInputs && !example.own && ["own", "The solver's own signal"],
    ["shapes", "A shape for each input"],
    ["table", "A table"],
  ];
  return html`
    <${Group} title="Inputs">
      <${Radios} name="source" label="Inputs" options=${sources.filter(Boolean)} />
      ${source === "shapes" && html`<${ShapeFields} model=${model} />`}
      ${source === "table" && html`<${SignalTables} route="${route}/table" inputs=${inputs} />`}
      ${summary.scope.length > 0 && html`
        <details>
          <summary>Where the bound holds</summary>
          ${summary.scope.map(
            (line) => html`<p class="quiet">${line}</p>`,
          )}
        </details>`}
    <//>`;
}

export function readSignal(read, model) {
  const {
    source,
    tables: [table],
  } = read.values;
  if (source === "shapes") return readShapes(read, model);
  if (source === "table") return table?.signal ?? read.refuse("tables", "Choose a table first.");
  return source === "own" ? model.ownInputs : model.example.inputs;
}
