// One job: how far it is or what came of it, and its settings.

import { go, link } from "../base/address.js";
import { change, find } from "../base/api.js";
import { count, duration } from "../base/digits.js";
import { useLive } from "../base/loading.js";
import { html } from "../base/preact.js";
import { dotted, when } from "../base/words.js";
import { CertificateBadge, sizeOf } from "../models/list.js";
import { Button, Delete } from "../parts/buttons.js";
import { Card, Heading, Notice, Record, Writes, prose, useRelated } from "../parts/layout.js";
import { Findings } from "../solvers/checks.js";
import { inFormWords } from "./options.js";
import { Failure, Plan } from "./outcome.js";
import { Cancel, KINDS, Progress, State, isActive, stepsText } from "./progress.js";
import { Settings } from "./settings.js";

function Learned({ job, model }) {
  if (!model)
    return (
      model === null && html`<p>Its model has been deleted.</p>`
    );
  const { certificate, promise } = model.summary;
  return html`
    ${job.text && html`<${Notice}>${inFormWords(job.text)}<//>`}
    <p>
      <${CertificateBadge} kind=${certificate} /> ${sizeOf(model.summary)}.
    </p>
    <p>${prose(promise)}</p>`;
}

const RESULTS = {
  learn: Learned,
  plan: ({ job }) => html`<${Plan} plan=${job.result} />`,
  check: ({ job }) => html`<${Findings} checks=${job.result} />`,
  verify: ({ job }) => html`
    <${Notice} tone=${job.result.passed ? "good" : "bad"}><p class="verbatim">${job.text}</p><//>`,
};

/** The same job would only fail again. */
const FOR_GOOD = ["OutOfReach", "InvalidInput", "LimitExceeded"];

/** A retry stands apart from Cancel, so that no late click can land on it. */
function Next({ job }) {
  const solver = useRelated("solver", job.solver);
  const retry = job.error && (solver || !job.solver) && !FOR_GOOD.includes(job.error.title);
  const label = job.error
    ? "Edit and submit again"
    : job.kind === "learn"
      ? "New job like this"
      : "Go on to learn a model";
  const edit = job.kind !== "verify" && job.result?.fit !== false;
  return html`
    ${edit && html`
      <a class="button ${job.model ? "" : "primary"}" href=${link("jobs/new", { from: job.id })}>
        ${label}
      </a>`}
    ${retry && html`<${Button} act=${() => change("POST", `jobs/${job.id}/retry`)}>Retry<//>`}`;
}

function Finished({ job }) {
  const model = useRelated("model", job.model);
  const Result = job.error ? Failure : RESULTS[job.kind];
  const took =
    job.started && `in ${duration((new Date(job.finished) - new Date(job.started)) / 1000)}`;
  const spent = dotted(
    stepsText(job),
    job.reused && `${count(job.reused)} from stored answers`,
    took,
  );
  return html`
    <${Card}
      title="Result"
      actions=${html`<span class="quiet">${spent}</span>`}
    >
      <${Result} job=${job} model=${model} />
      <div class="actions submit">
        ${model && html`
          <a class="button primary" href=${link(`models/${model.id}`)}>Open model</a>`}
        <${Writes}><${Next} job=${job} /><//>
      </div>
    <//>`;
}

const Details = ({ job }) => html`
  <${Heading}
    title=${job.name}
    badge=${html`<${State} job=${job} />`}
    detail=${dotted(KINDS[job.kind], `job ${job.id}`, when(job.created))}
  >
    <${Writes}>
      ${isActive(job)
        ? html`<${Cancel} job=${job} />`
        : html`<${Delete} noun="job" record=${job} then=${() => go("jobs")} />`}
    <//>
  <//>
  ${isActive(job)
    ? html`<${Card} title="Progress"><${Progress} job=${job} /><//>`
    : html`<${Finished} job=${job} />`}
  <${Card} title="Settings"><${Settings} job=${job} /><//>`;

export function Job({ id }) {
  const job = useLive((options) => find(`jobs/${id}`, options), [id]);
  const details = (found) => html`<${Details} job=${found} />`;
  return html`<${Record} noun="job" from=${job}>${details}<//>`;
}
