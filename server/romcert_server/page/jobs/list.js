// All jobs.

import { link } from "../base/address.js";
import { html } from "../base/preact.js";
import { dotted, when } from "../base/words.js";
import { Delete } from "../parts/buttons.js";
import { Card, Heading, Writes, prose } from "../parts/layout.js";
import { Item, List } from "../parts/list.js";
import { inFormWords } from "./options.js";
import { Bar, Cancel, KINDS, State, isActive, stepsText } from "./progress.js";

export const NewJobLink = ({ solver }) => html`
  <${Writes}><a class="button primary" href=${link("jobs/new", { solver })}>New job</a><//>`;

function Row({ record: job }) {
  const action = isActive(job)
    ? html`<${Cancel} job=${job} kind="plain" />`
    : html`<${Delete} noun="job" record=${job} kind="plain" />`;
  const trouble =
    job.state === "failed"
      ? html`<p class="error brief">${inFormWords(job.error.detail)}</p>`
      : job.notice &&
        html`<p class="warning">${prose(job.notice)}</p>`;
  return html`
    <${Item}
      noun="job"
      record=${job}
      detail=${dotted(KINDS[job.kind], when(job.created))}
      actions=${action}
      status=${html`
        <${State} job=${job} />
        <span class="quiet">${stepsText(job)}</span>
        <${Bar} job=${job} />`}
    >
      ${trouble}
    <//>`;
}

export const JobList = (options) => html`
  <${List} noun="job" Row=${Row} empty="No jobs yet." ...${options} />`;

export const Jobs = () => html`
  <${Heading}
    title="Jobs"
    detail="Each checks a solver, estimates a cost, learns a model or audits one."
  >
    <${NewJobLink} />
  <//>
  <${Card}><${JobList} /><//>`;
