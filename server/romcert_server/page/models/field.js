// A whole field at one step: on its mesh if it has one, and else entry by entry.

import { request, withQuery } from "../base/api.js";
import { useLoaded } from "../base/loading.js";
import { html, useEffect, useId, useState } from "../base/preact.js";
import { labelOf } from "../base/words.js";
import { Chart } from "../parts/chart.js";
import { Picker } from "../parts/fields.js";
import { Loaded } from "../parts/layout.js";
import { timeOf } from "../parts/steps.js";

function OnMesh({ model, asked, field, step }) {
  const route = withQuery(`${model.route}/predict/png`, { step, of: field.name });
  const picture = useLoaded(
    async (options) =>
      URL.createObjectURL(await (await request(route, { ...options, body: asked })).blob()),
    [route],
  );
  useEffect(() => () => URL.revokeObjectURL(picture.data), [picture.data]);
  const image = (address) => html`
    <div class="mesh" tabindex="0">
      <img src=${address} alt="${field.name} on its mesh, and the bound on its error" />
    </div>`;
  return html`
    <div class=${picture.busy ? "stale" : ""}><${Loaded} from=${picture}>${image}<//></div>`;
}

function ByEntry({ more, field: { name, unit, key, first, size }, step, limit }) {
  const profile = useLoaded(
    async (options) => {
      const run = await more({ steps: [step], states: true, entry_bound: true }, options);
      const own = ([row]) => row.slice(first, first + size).map(Number);
      const values = own(run.states);
      const along = { name: "entry", values: values.map((_, index) => index + 1) };
      return {
        name,
        unit,
        along,
        values,
        bounds: run.entry_bound ? own(run.entry_bound) : values.map(() => Infinity),
      };
    },
    [key, step],
  );
  const chart = (found) => html`<${Chart} ...${found} limit=${limit} />`;
  return html`
    <div class=${profile.busy ? "stale" : ""}><${Loaded} from=${profile}>${chart}<//></div>`;
}

/** A step is asked for only once the slider is let go. */
function StepSlider({ model, last, step, pick }) {
  const [[shown, setShown], id] = [useState(step), useId()];
  const time = timeOf(shown, model);
  return html`
    <div class="field">
      <label for=${id}>At time ${time}</label>
      <input
        id=${id}
        type="range"
        min="0"
        max=${last}
        value=${shown}
        aria-valuetext=${time}
        onInput=${({ target }) => setShown(target.valueAsNumber)}
        onChange=${({ target }) => pick(target.valueAsNumber)}
      />
    </div>`;
}

export function FieldView({ model, run, asked, more, steady, predicted, limitOf }) {
  const last = run.times.length - 1;
  // A field that only falls is highest at its start, where there is nothing to see.
  const atPeak = (index) => ({ index, step: run.highest[index].step || last });
  const [{ index, step }, setView] = useState(atPeak(0));
  const field = model.fields[index];
  const View = predicted && field.on && model.offers("predict/png") ? OnMesh : ByEntry;
  const choices = model.fields.map((each, place) => [place, labelOf(each)]);
  return html`
    <div class="fields wide">
      ${choices.length > 1 && html`
        <${Picker}
          label="Field"
          options=${choices}
          value=${index}
          pick=${(place) => setView(atPeak(Number(place)))}
        />`}
      ${!steady && html`
        <${StepSlider}
          key=${index}
          model=${model}
          last=${last}
          step=${step}
          pick=${(chosen) => setView({ index, step: chosen })}
        />`}
    </div>
    <${View}
      model=${model}
      asked=${asked}
      more=${more}
      field=${field}
      step=${step}
      limit=${limitOf(field)}
    />`;
}
