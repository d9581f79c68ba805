// How far a job is.

import { change } from "../base/api.js";
import { count, duration } from "../base/digits.js";
import { html } from "../base/preact.js";
import { dotted } from "../base/words.js";
import { Button } from "../parts/buttons.js";
import { Badge, Notice } from "../parts/layout.js";

export const KINDS = { learn: "Learning", check: "Check", plan: "Cost estimate", verify: "Audit" };
export const isActive = ({ state }) => state === "queued" || state === "running";

/** A job that has `succeeded` only got its answer, which may be bad news. */
function verdict({ state, kind, result, text, notice }) {
  if (notice) return ["warn", "waiting"];
  if (state !== "succeeded") return [{ running: "info", failed: "bad" }[state], state];
  if (kind === "check") return result.fit ? ["good", "solver is fit"] : ["bad", "solver is unfit"];
  if (kind === "verify")
    return result.passed ? ["good", "audit passed"] : ["bad", "audit not passed"];
  if (kind === "plan") return ["", "estimated"];
  return text ? ["warn", "falls short"] : ["good", "learned"];
}

export function State({ job }) {
  const [tone, text] = verdict(job);
  return html`<${Badge} tone=${tone}>${text}<//>`;
}

export function stepsText(job) {
  const { stage, steps, planned, seconds_left, notice } = job;
  if (!isActive(job)) return `${count(steps)} solver steps`;
  const total = planned > steps ? ` of about ${count(planned)}` : "";
  const spent = `${count(steps)}${total} solver steps`;
  return dotted(stage, spent, !notice && seconds_left && `${duration(seconds_left)}\u00a0left`);
}

/** With no value, it shows that the end is not known. */
export const Bar = ({ job: { state, steps, planned, notice } }) =>
  state === "running" &&
  !notice &&
  (planned > steps
    ? html`<progress key="known" aria-label="Solver steps" max=${planned} value=${steps} />`
    : html`<progress key="unknown" aria-label="Solver steps" />`);

export const Progress = ({ job }) => html`
  <p>${job.state === "queued" ? "Waiting for a runner." : stepsText(job)}</p>
  <${Bar} job=${job} />
  ${job.notice && html`<${Notice}>${job.notice}<//>`}`;

export const Cancel = ({ job, kind }) => html`
  <${Button}
    kind=${kind}
    aria-label="Cancel ${job.name}"
    act=${() => change("POST", `jobs/${job.id}/cancel`)}
  >
    Cancel
  <//>`;
