// The form for a new job. It shows the cost first.

import { go, link } from "../base/address.js";
import { call, change } from "../base/api.js";
import { useLive, useLoaded } from "../base/loading.js";
import { html, useLayoutEffect, useMemo, useRef } from "../base/preact.js";
import { Button } from "../parts/buttons.js";
import { Field, Picker } from "../parts/fields.js";
import { Form, Submit, useForm } from "../parts/form.js";
import { Card, Heading, Loaded, Notice } from "../parts/layout.js";
import { isLinear } from "../solvers/checks.js";
import { NO_SOLVERS } from "../solvers/list.js";
import { identityOf } from "../solvers/system.js";
import { loadDefaults } from "./defaults.js";
import { LABELS, blame } from "./options.js";
import { Failure, Plan } from "./outcome.js";
import { Cancel, Progress, isActive } from "./progress.js";
import { Accuracy, Further, Runs } from "./sections.js";
import { specOf, valuesOf } from "./spec.js";

function Advice({ solver: { id, checks } }) {
  const more = html`
    <a href=${link(`solvers/${id}`)}>See the checks</a>
    .`;
  if (!checks) return null;
  if (!checks.fit)
    return html`<${Notice}>Its last check found it unfit for learning by single steps. ${more}<//>`;
  const advice = {
    true: "Its checks found it linear, so the model can have a bound for every input in range.",
    false:
      "Its checks found it not linear. Ranges with no training signals earn a statistical bound.",
  }[isLinear(checks)];
  return html`<${Notice} tone="info">${advice ?? "It passed its checks."} ${more}<//>`;
}

function Cost({ id, start }) {
  const job = useLive((options) => call(`jobs/${id}`, options), [id]);
  const element = useRef();
  useLayoutEffect(
    () => void element.current.scrollIntoView({ block: "nearest" }),
    [job.data?.state],
  );
  const outcome = (found) => html`
    ${isActive(found) && html`
      <${Progress} job=${found} />
      <div class="actions submit"><${Cancel} job=${found} /></div>`}
    ${found.error && html`<${Failure} job=${found} />`}
    ${found.result && html`
      <${Plan} plan=${found.result} />
      <div class="actions submit"><${Button} kind="primary" act=${start}>Start learning<//></div>`}
  `;
  return html`
    <div ref=${element}>
      <${Card} title="What it will cost"><${Loaded} from=${job}>${outcome}<//><//>
    </div>`;
}

function JobForm({ solvers, solver, system, spec, source, from }) {
  const defaults = useMemo(() => valuesOf(spec, system), [spec]);
  const form = useForm(defaults, { draft: `job/${solver?.id}/${from}`, blame });
  const send = (kind, options) =>
    change("POST", "jobs", { solver: solver?.id, kind, spec: options });
  const start = async (kind, options) => go(`jobs/${(await send(kind, options)).id}`);
  const atOnce = (kind) => (read) => start(kind, specOf(read, system, kind));
  async function plan(read) {
    const options = specOf(read, system, "plan");
    return { options, id: (await send("plan", options)).id };
  }
  const named = solvers.map((each) => [each.id, `${each.name} (${identityOf(each)})`]);
  const planned = !form.stale && form.result;
  const choices = html`
    <${Submit} label="Show the cost" primary=${!planned}>
      <${Button} act=${() => form.run(atOnce("check"))}>Only check the solver<//>
      <${Button} kind="plain" act=${() => form.run(atOnce("learn"))}>Start at once<//>
    <//>
    <p class="quiet">Finding the cost runs the checks, which take a few dozen solver steps.</p>`;
  return html`
    <${Card}>
      <${Form} form=${form} submit=${solver ? plan : atOnce("learn")}>
        ${solver && html`
          <${Picker}
            label="Solver"
            options=${named}
            value=${solver.id}
            pick=${(id) => go("jobs/new", { solver: id, from })}
          />
          <${Advice} solver=${solver} />`}
        <${Field}
          name="name"
          label=${LABELS.name}
          maxlength="200"
          placeholder=${solver?.name}
          hint="Of the job and its model"
        />
        <p class="quiet source">
          <span>${source}</span>
          ${form.edited && html`<${Button} kind="plain" act=${form.reset}>Undo my changes<//>`}
        </p>
        <${Runs} solver=${solver} system=${system} />
        <${Accuracy} system=${system} />
        <${Further} />
        ${solver ? choices : html`<${Submit} label="Start learning" />`}
      <//>
    <//>
    ${planned && html`
      <${Cost} key=${planned.id} id=${planned.id} start=${() => start("learn", planned.options)} />
    `}`;
}

export function NewJob({ solver, from }) {
  const defaults = useLoaded((options) => loadDefaults({ solver, from }, options), []);
  return html`
    <div class="column">
      <${Heading}
        title="New job"
        detail="Say which runs the model is for, and how accurate it must be."
      />
      <${Loaded} from=${defaults}>
        ${(found) =>
          found
            ? html`<${JobForm} ...${found} from=${from} />`
            : html`<${Card}>${NO_SOLVERS}<//>`}
      <//>
    </div>`;
}
