// All models.

import { go, link } from "../base/address.js";
import { change } from "../base/api.js";
import { html } from "../base/preact.js";
import { counted, dotted, when } from "../base/words.js";
import { Delete, FileButton } from "../parts/buttons.js";
import { useForm } from "../parts/form.js";
import { Badge, Card, Heading, Notice, Writes } from "../parts/layout.js";
import { Item, List } from "../parts/list.js";

export function CertificateBadge({ kind }) {
  const [tone, text] = { none: ["warn", "no bound"], statistical: ["info", "statistical bound"] }[
    kind
  ] ?? ["good", "bound for all inputs in range"];
  return html`<${Badge} tone=${tone}>${text}<//>`;
}

export const Standing = ({ summary: { certificate, shortfall } }) => html`
  <${CertificateBadge} kind=${certificate} />
  ${shortfall && html`<${Badge} tone="warn">falls short<//>`}`;

export const sizeOf = ({ state_size, rank, dt }) =>
  dotted(`${counted(state_size, "state")} reduced to ${rank}`, !dt && "steady");

const Row = ({ record }) => html`
  <${Item}
    noun="model"
    record=${record}
    detail=${dotted(record.id, when(record.created), !record.job && "uploaded")}
    status=${html`
      <${Standing} summary=${record.summary} />
      <span class="quiet">${sizeOf(record.summary)}</span>`}
    actions=${html`<${Delete} noun="model" record=${record} kind="plain" />`}
  />`;

const NO_MODELS = html`
  No models yet.<${Writes}> A <a href=${link("jobs/new")}>new job</a> learns one.<//>`;

export const ModelList = (options) => html`
  <${List} noun="model" Row=${Row} empty=${NO_MODELS} ...${options} />`;

export function Models() {
  const { run, faults, busy } = useForm({});
  const upload = ([file]) =>
    run(async () => {
      const type = /\.json$/i.test(file.name) ? "application/json" : "application/x-npz";
      go(`models/${(await change("POST", "models", new Blob([file], { type }))).id}`);
    });
  return html`
    <${Heading} title="Models" detail="Each stands in for a solver, and says how wrong it can be.">
      <${Writes}>
        <${FileButton} accept=".npz,.json" take=${upload}>
          ${busy ? "Uploading…" : "Upload a model…"}
        <//>
      <//>
    <//>
    ${faults[""] && html`
      <${Notice} tone="bad">${faults[""]} Choose a .npz or .json file that romcert wrote.<//>`}
    <${Card}><${ModelList} /><//>`;
}
