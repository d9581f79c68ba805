// The fields of a form. Numbers are text: a browser's number field drops what it cannot read.

import { typed } from "../base/entry.js";
import { html, useId } from "../base/preact.js";
import { Fault, useOwnForm } from "./form.js";

/** `context` completes the label for those who cannot see what the field stands beside. */
export function Field({
  name,
  label,
  context,
  unit,
  hint,
  as: Tag = "input",
  children,
  ...attributes
}) {
  const [{ values, faults, set }, id] = [useOwnForm(), useId()];
  const edit = ({ target }) => set(name, target.value);
  return html`
    <div class="field">
      <label for=${id}>
        ${context && html`<span class="unseen">${`${context}: `}</span>`}${label}
      </label>
      <div class="control">
        <${Tag}
          id=${id}
          value=${values[name] ?? ""}
          onInput=${edit}
          autocomplete="off"
          spellcheck=${false}
          aria-invalid=${Boolean(faults[name])}
          aria-describedby="${id}unit ${id}hint ${id}fault"
          ...${attributes}
        >
          ${children}
        <//>
        ${unit && html`<span class="unit" id="${id}unit">${unit}</span>`}
      </div>
      ${hint && html`<p class="quiet" id="${id}hint">${hint}</p>`}
      <${Fault} name=${name} id="${id}fault" />
    </div>`;
}

const optionsOf = (options) =>
  options.map(
    ([value, text]) => html`<option value=${value}>${text}</option>`,
  );

/** `options` are pairs of a value and its text. */
export const Choice = ({ options, ...field }) => html`
  <${Field} as="select" ...${field}>${optionsOf(options)}<//>`;

/** The same outside any form. */
export function Picker({ label, options, value, pick }) {
  const id = useId();
  return html`
    <div class="field">
      <label for=${id}>${label}</label>
      <select id=${id} value=${value} onInput=${({ target }) => pick(target.value)}>
        ${optionsOf(options)}
      </select>
    </div>`;
}

export function Radios({ name, label, options }) {
  const [{ values, set }, id] = [useOwnForm(), useId()];
  const radio = ([value, text]) => html`
    <label class="tick">
      <input
        type="radio"
        name=${id}
        checked=${values[name] === value}
        onChange=${() => set(name, value)}
      />
      ${text}
    </label>`;
  return html`
    <div class="radios" role="radiogroup" aria-label=${label}>${options.map(radio)}</div>`;
}

/** With a `name`, it shows the faults that concern it as a whole. */
export const Group = ({ title, name, hint, children }) => html`
  <fieldset>
    <legend>${title}</legend>
    ${hint && html`<p class="quiet">${hint}</p>`}
    ${children}
    ${name && html`<${Fault} name=${name} />`}
  </fieldset>`;

export const RangeFields = ({ name, of: { name: context, unit } }) => html`
  <div class="range">
    <span class="name" aria-hidden="true">${context}</span>
    <${Field} name="${name}.from" label="from" context=${context} unit=${unit} />
    <${Field} name="${name}.to" label="to" context=${context} unit=${unit} />
  </div>`;

/** The values of one `RangeFields` for each range, named `STEM0`, `STEM1` and so on. */
export const rangeValues = (stem, ranges) =>
  Object.fromEntries(
    ranges.flatMap((range, index) => [
      [`${stem}${index}.from`, range ? typed(range[0]) : ""],
      [`${stem}${index}.to`, range ? typed(range[1]) : ""],
    ]),
  );
