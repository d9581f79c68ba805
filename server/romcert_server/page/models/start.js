// The state that a run starts from.

import { call, withQuery } from "../base/api.js";
import { html, useRef } from "../base/preact.js";
import { FileButton } from "../parts/buttons.js";
import { Field, Group, Radios } from "../parts/fields.js";
import { Fault, useOwnForm } from "../parts/form.js";
import { Faults } from "../parts/reading.js";
import { Attachment } from "../parts/signal-tables.js";

const STARTS = [
  ["own", "The model's own"],
  ["uniform", "The same value everywhere"],
  ["file", "A file"],
];

function StateFile({ model }) {
  const [{ values, set, run }, latest] = [useOwnForm(), useRef()];
  function take([file]) {
    latest.current = file;
    set("startFile", null); // a file that cannot be read must not leave an older one in its place
    return run(async () => {
      const route = withQuery(`${model.route}/state`, { name: file.name });
      const found = await call(route, { body: file }).catch(({ message }) =>
        Promise.reject(new Faults({ startFile: message })),
      );
      if (latest.current === file) set("startFile", { name: file.name, ...found });
    });
  }
  const { name, note } = values.startFile ?? {};
  return html`
    <ul class="attachments">
      ${name && html`
        <${Attachment} name=${name} detail=${note} remove=${() => set("startFile", null)} />`}
    </ul>
    <div class="actions">
      <${FileButton} accept=".csv,.tsv,.txt,.dat,.xlsx,.npy" take=${take}>Choose a state…<//>
    </div>
    <p class="quiet">A value for each entry, in order: one column in CSV or .xlsx, or .npy.</p>
    <${Fault} name="startFile" />`;
}

export function StartFields({ model }) {
  const { start } = useOwnForm().values;
  const field = ({ name, unit }, index) => html`
    <${Field} name="startLevel${index}" label=${name} context="Initial state" unit=${unit} />`;
  return model.offers("state") && html`
    <${Group} title="Initial state">
      <${Radios} name="start" label="Initial state" options=${STARTS} />
      ${start === "uniform" && html`<div class="fields">${model.fields.map(field)}</div>`}
      ${start === "file" && html`<${StateFile} model=${model} />`}
    <//>`;
}

/** What `StartFields` hold, to fill in another form with. */
export const startValues = (values = { start: "own" }) =>
  Object.fromEntries(Object.entries(values).filter(([name]) => name.startsWith("start")));

/** Undefined for the model's own. */
export function readStart(read, { fields }) {
  const { start, startFile } = read.values;
  if (start === "own") return undefined;
  if (start === "file")
    return startFile?.initial_state ?? read.refuse("startFile", "Choose a file first.");
  const levels = fields.map(({ unit }, index) => read.number(`startLevel${index}`, { unit }));
  return fields.length > 1
    ? fields.flatMap(({ size }, index) => Array(size).fill(levels[index]))
    : levels[0];
}
