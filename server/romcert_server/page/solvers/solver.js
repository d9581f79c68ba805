// One solver: what it says of itself, its checks and its jobs.

import { go } from "../base/address.js";
import { change, find } from "../base/api.js";
import { count } from "../base/digits.js";
import { useLive, useLoaded } from "../base/loading.js";
import { html, useState } from "../base/preact.js";
import { dotted, labelOf, when } from "../base/words.js";
import { JobList, NewJobLink } from "../jobs/list.js";
import { Button, Delete, Dialog } from "../parts/buttons.js";
import { Field } from "../parts/fields.js";
import { Form, Submit, useForm } from "../parts/form.js";
import { Card, Heading, Loaded, Record, Rows, Writes } from "../parts/layout.js";
import { rangeText } from "../parts/reading.js";
import { timeOf } from "../parts/steps.js";
import { Findings, Fitness } from "./checks.js";
import { loadSystem } from "./system.js";

function Renaming({ solver, close }) {
  const form = useForm({ name: solver.name });
  async function submit(read) {
    if (!read.text("name")) read.refuse("name", "Enter a name.");
    await change("PATCH", `solvers/${solver.id}`, read.done({ name: read.text("name") }));
    close();
  }
  return html`
    <${Dialog} title="Rename the solver" close=${close}>
      <${Form} form=${form} submit=${submit}>
        <${Field}
          name="name"
          label="Name"
          maxlength="200"
          hint="Its jobs and models keep their names."
        />
        <${Submit} label="Save"><${Button} act=${close}>Cancel<//><//>
      <//>
    <//>`;
}

function Description({ solver: { info, urls }, system }) {
  const listed = (quantities) => quantities.map(labelOf).join(", ");
  const ranges = system.parameters.map(
    ({ name, range, unit }) => html`<div>${name}: ${rangeText(range, unit)}</div>`,
  );
  const rows = [
    [
      "Address",
      urls.map(
        (url) => html`<div>${url}</div>`,
      ),
    ],
    ["Calls itself", dotted(info.name, info.version ? `version ${info.version}` : "no version")],
    ["State", dotted(`${count(info.state_size)} entries`, listed(info.fields))],
    ["Time step", info.dt ? timeOf(1, system) : "None: it is steady"],
    ["Inputs", listed(system.inputs)],
    ["Outputs", listed(system.outputs)],
    ["Parameters", ranges.length > 0 && ranges],
  ];
  return html`<${Rows} rows=${rows} />`;
}

function Details({ solver }) {
  const [renaming, setRenaming] = useState(false);
  const { id, name, checks, checked, created } = solver;
  const system = useLoaded((options) => loadSystem(solver, options), [id]);
  return html`
    <${Heading}
      title=${name}
      badge=${html`<${Fitness} checks=${checks} />`}
      detail=${dotted(`Solver ${id}`, when(created))}
    >
      <${Writes}>
        <${Button} act=${() => setRenaming(true)}>Rename<//>
        <${Delete} noun="solver" record=${solver} then=${() => go("solvers")} />
      <//>
      <${NewJobLink} solver=${id} />
    <//>
    ${renaming && html`<${Renaming} solver=${solver} close=${() => setRenaming(false)} />`}
    <${Card} title="What it computes">
      <${Loaded} from=${system}>
        ${(found) => html`<${Description} solver=${solver} system=${found} />`}
      <//>
    <//>
    <${Card}
      title="Checks"
      actions=${checks && html`<span class="quiet">${when(checked)}</span>`}
    >
      ${checks
        ? html`<${Findings} checks=${checks} />`
        : html`
            <p class="quiet">
              None yet. Every job begins with them, and the form for a new job can run them alone.
            </p>`}
    <//>
    <${Card} title="Its newest jobs"><${JobList} filter=${{ solver: id }} size=${10} /><//>`;
}

export function Solver({ id }) {
  const solver = useLive((options) => find(`solvers/${id}`, options), [id]);
  const details = (found) => html`<${Details} solver=${found} />`;
  return html`<${Record} noun="solver" from=${solver}>${details}<//>`;
}
