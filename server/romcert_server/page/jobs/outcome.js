// What came of a job: a plan, or why it failed and what to do next.

import { link } from "../base/address.js";
import { count, duration, short } from "../base/digits.js";
import { html } from "../base/preact.js";
import { capitalised } from "../base/words.js";
import { Notice, Writes, useRelated } from "../parts/layout.js";
import { inFormWords } from "./options.js";

function nextStep(title, solver) {
  const checks = html`<a href=${link(`solvers/${solver.id}`)}>its checks</a>`;
  const adding = html`
    <a href=${link("solvers/new", { urls: solver.urls.join(" ") })}>
      add the solver that is there now
    </a>`;
  return (
    {
      SolverChanged: html`Start the earlier solver again and retry, or ${adding}.`,
      SolverUnreachable: "Start its worker again, then retry.",
      SolverError: "Correct the solver and retry, or narrow the ranges that it is run in.",
      UnfitSolver: html`See ${checks}, correct the solver, and retry.`,
      JobCancelled: "A retry reuses the solver steps that it has paid for.",
    }[title] ?? "Change the settings, and submit it again."
  );
}

export function Failure({ job: { error, state, solver: id } }) {
  const solver = useRelated("solver", id);
  return html`
    <${Notice} tone=${state === "failed" ? "bad" : "info"}>
      <p class="verbatim">${inFormWords(error.detail)}</p>
      ${solver && html`
        <${Writes}>
          <p><strong>${nextStep(error.title, solver)}</strong></p>
        <//>`}
    <//>`;
}

export function Plan({
  plan: { steps, most, simulations, horizon, seconds, stages, method, certificate },
}) {
  const facts = [
    ["Solver steps", `about ${count(steps)}`],
    ["Never more than", count(most)],
    horizon > 1 && ["As whole runs", short(simulations, 2)],
    seconds !== null && ["Solver time", duration(seconds)],
  ];
  const row = ({ name, steps, detail }) => html`
    <tr>
      <th scope="row">${capitalised(name)} <span class="quiet">${detail}</span></th>
      <td>${count(steps)}</td>
    </tr>`;
  return html`
    <dl class="facts">
      ${facts.filter(Boolean).map(
        ([term, value]) => html`
          <div>
            <dt>${term}</dt>
            <dd>${value}</dd>
          </div>`,
      )}
    </dl>
    <p>Method: ${method}. Certificate: ${certificate}.</p>
    <table class="numbers">
      <thead>
        <tr>
          <th scope="col">Stage</th>
          <th scope="col">Steps</th>
        </tr>
      </thead>
      <tbody>${stages.map(row)}</tbody>
    </table>`;
}
