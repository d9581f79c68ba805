// The fields for a model's parameters.

import { plain } from "../base/digits.js";
import { typed } from "../base/entry.js";
import { html } from "../base/preact.js";
import { Field, Group } from "../parts/fields.js";
import { rangeText } from "../parts/reading.js";
import { varied } from "./system.js";

export const parameterValues = (model, values = model.example.parameters) =>
  Object.fromEntries(
    varied(model).map(({ name }, index) => [`parameter${index}`, typed(values[name])]),
  );

export const readParameters = (read, model) =>
  Object.fromEntries(
    varied(model).map(({ name, unit, range }, index) => [
      name,
      read.number(`parameter${index}`, { unit, within: range }),
    ]),
  );

export function ParameterFields({ model, title = "Parameters" }) {
  const fields = varied(model).map(
    ({ name, unit, range }, index) => html`
      <${Field} name="parameter${index}" label=${name} unit=${unit} hint=${rangeText(range)} />`,
  );
  const fixed = model.parameters
    .filter(({ range: [low, high] }) => low === high)
    .map(({ name, unit, range: [value] }) => `${name} is fixed at ${plain(value, unit)}.`);
  return model.parameters.length > 0 && html`
    <${Group} title=${title} hint=${fixed.join(" ")}><div class="fields">${fields}</div><//>`;
}
