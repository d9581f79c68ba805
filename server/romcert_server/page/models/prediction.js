// The answer for one run, or for one steady state.

import { go, link } from "../base/address.js";
import { change, download } from "../base/api.js";
import { upwards, withUnit } from "../base/digits.js";
import { useDraft } from "../base/drafts.js";
import { useLoaded } from "../base/loading.js";
import { html, useMemo } from "../base/preact.js";
import { Button } from "../parts/buttons.js";
import { Card, Notice, Writes, useRelated } from "../parts/layout.js";
import { Certify } from "./certify.js";
import { Charts } from "./charts.js";
import { EntrySearch } from "./entries.js";
import { FieldView } from "./field.js";
import { Verdict } from "./limit.js";
import { Peaks } from "./peaks.js";
import { Sweep } from "./sweep.js";
import { varied } from "./system.js";
import { inputTraces, loadEntryTraces, outputTraces, timeAxis } from "./traces.js";
import { SteadyValues, ValuesOverTime } from "./values.js";

/** Without the model's shortfall, which the screen shows anyway. */
export function Note({ model: { summary }, note }) {
  const { shortfall, certificate, promise, error, misfit } = summary;
  const unbounded = certificate === "none";
  const said = note?.replace(shortfall ?? "", "").trim() || (unbounded && promise);
  const measured = unbounded && (error ?? misfit) && `It erred by ${error ?? misfit}.`;
  return said && html`<${Notice}>${[said, measured].filter(Boolean).join(" ")}<//>`;
}

function stateBound({ stateUnit }, { error_bound }) {
  const format = (bound, unit) =>
    Number.isFinite(bound) ? withUnit(upwards(bound), unit) : "infinite";
  return error_bound
    ? [
        {
          name: "Bound on the whole state's error",
          unit: stateUnit,
          values: error_bound.map(Number),
          tone: "orange",
          format,
        },
      ]
    : [];
}

function Takeaways({ model, asked }) {
  const solver = useRelated("solver", model.solver);
  const save = (form, suffix, wanted) => () =>
    download(`${model.route}/predict/${form}`, `${model.name}-${suffix}`, { ...asked, ...wanted });
  async function audit() {
    const job = { solver: solver.id, kind: "verify", audit: { model: model.id, ...asked } };
    go(`jobs/${(await change("POST", "jobs", job)).id}`);
  }
  return html`
    <div class="actions takeaways">
      ${model.outputs.length > 0 && html`
        <${Button} act=${save("csv", "outputs.csv")}>Outputs as CSV<//>`}
      <${Button} act=${save("csv", "states.csv", { states: true })}>All entries as CSV<//>
      ${model.offers("predict/vtk") && html`
        <${Button} act=${save("vtk", "vtk.zip")}>For ParaView<//>`}
      ${solver &&
      model.summary.certificate !== "none" && html`
        <${Writes}><${Button} act=${audit}>Audit with the solver<//><//>`}
    </div>`;
}

function Views({ draft, views }) {
  const [chosen, setChosen] = useDraft(draft);
  const titles = Object.keys(views).filter((title) => views[title]);
  const current = titles.includes(chosen) ? chosen : titles[0];
  const button = (title) => html`
    <${Button} kind="plain" aria-pressed=${title === current} act=${() => setChosen(title)}>
      ${title}
    <//>`;
  return html`
    <div class="tabs" role="group" aria-label="View">${titles.map(button)}</div>
    ${views[current]}`;
}

export function Prediction(answer) {
  const { model, run, asked, more, steady, predicted, subject } = answer;
  const [check] = run.limits;
  const limitOf = ({ key }) => (key === subject ? check?.limit : undefined);
  const ofFields = run.highest.slice(0, model.fields.length);
  const telling = check?.peak.entry != null ? [check.peak] : ofFields;
  const [added, setAdded] = useDraft(`entries/${model.id}`, []);
  const entries = [...new Set([...(steady ? [] : telling.map(({ entry }) => entry)), ...added])];
  const chosen = useLoaded(
    (options) => loadEntryTraces(model, more, entries, options),
    [entries.join()],
  );
  const { along, outputs, inputs, bound } = useMemo(
    () => ({
      along: timeAxis(model, run.times.length - 1),
      outputs: outputTraces(model, run),
      inputs: steady ? [] : inputTraces(model, asked.inputs),
      bound: stateBound(model, run),
    }),
    [run],
  );

  const pick = ({ index }) => setAdded([...added, index]);
  const search = html`
    ${chosen.error && html`<${Notice} tone="bad">${chosen.error.message}<//>`}
    <${EntrySearch}
      model=${model}
      label="Add an entry of the state"
      like=${ofFields[0].place}
      pick=${pick}
    />
    ${added.length > 0 && html`
      <${Button} kind="plain" act=${() => setAdded([])}>Remove the added entries<//>`}`;
  const values = [...outputs, ...(chosen.data ?? [])];
  const views = {
    Values:
      steady && html`
        <${SteadyValues} traces=${[...values, ...bound]} />
        ${search}`,
    Charts:
      !steady && html`
        <${Charts} along=${along} traces=${[...values, ...bound]} limitOf=${limitOf} />
        ${search}
        ${inputs.length > 0 && html`
          <h3>Inputs</h3>
          <${Charts} along=${along} traces=${inputs} tone="green" />`}`,
    Field: html`<${FieldView} ...${answer} limitOf=${limitOf} />`,
    Table:
      !steady && html`
        <${ValuesOverTime} along=${along} traces=${[...inputs, ...values, ...bound]} />`,
    Sweep:
      !model.dt &&
      outputs.length > 0 &&
      varied(model).length > 0 && html`<${Sweep} ...${answer} limitOf=${limitOf} />`,
  };
  const promise =
    run.error_bound && html`
      <a class="quiet" href=${link(`${model.route}/certificate`)}>What ± promises</a>`;
  const peaks = html`
    <${Card} title="Peaks" actions=${promise}>
      <${Peaks} lowest=${run.lowest} highest=${run.highest} />
    <//>`;
  return html`
    ${check && html`
      <${Verdict} check=${check} runs=${steady ? "in this state" : "for this run"} />`}
    <${Note} model=${model} note=${run.note} />
    ${!steady && peaks}
    <${Card}>
      <${Views} draft="view/${model.id}" views=${views} />
      ${predicted && html`<${Takeaways} model=${model} asked=${asked} />`}
    <//>
    ${steady && peaks}
    <${Certify} model=${model} parameters=${asked.parameters} />`;
}
