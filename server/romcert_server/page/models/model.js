// One model, with a tab for each kind of question.

import { go, link } from "../base/address.js";
import { useLoaded } from "../base/loading.js";
import { html } from "../base/preact.js";
import { dotted, when } from "../base/words.js";
import { Delete } from "../parts/buttons.js";
import { Heading, Notice, Record, Writes, useRelated } from "../parts/layout.js";
import { Certificate } from "./certificate.js";
import { Downloads } from "./downloads.js";
import { FrequencyResponse } from "./frequency-response.js";
import { Standing, sizeOf } from "./list.js";
import { Predict, SteadyState } from "./predict.js";
import { loadModel } from "./system.js";
import { WorstCase } from "./worst-case.js";

/** An `optional` one is there only if the model has answers at the route of that name. */
const TABS = [
  { path: "", title: "Predict", View: Predict },
  { path: "worst-case", title: "Worst case", View: WorstCase, optional: true },
  { path: "steady-state", title: "Steady state", View: SteadyState, optional: true },
  {
    path: "frequency-response",
    title: "Frequency response",
    View: FrequencyResponse,
    optional: true,
  },
  { path: "certificate", title: "Certificate", View: Certificate },
  { path: "downloads", title: "Downloads", View: Downloads },
];

function Details({ model, tab }) {
  const { id, name, summary, created } = model;
  const job = useRelated("job", model.job);
  const tabs = TABS.filter(
    ({ path, optional }) => !optional || (model.inputs.length > 0 && model.offers(path)),
  );
  const current = tabs.find(({ path }) => path === tab) ?? tabs[0];
  const tabLink = (each) => html`
    <a href=${link(`${model.route}/${each.path}`)} aria-current=${each === current && "page"}>
      ${each.title}
    </a>`;
  return html`
    <${Heading}
      title=${name}
      badge=${html`<${Standing} summary=${summary} />`}
      detail=${dotted(sizeOf(summary), `model ${id}`, when(created))}
    >
      ${job && html`<a class="button" href=${link(`jobs/${job.id}`)}>Its job</a>`}
      <${Writes}><${Delete} noun="model" record=${model} then=${() => go("models")} /><//>
    <//>
    <nav class="tabs" aria-label="Questions">${tabs.map(tabLink)}</nav>
    ${summary.shortfall &&
    current.View !== Certificate && html`<${Notice}>${summary.shortfall}<//>`}
    <${current.View} model=${model} />`;
}

export function Model({ id, tab }) {
  const model = useLoaded((options) => loadModel(id, options), [id]);
  const details = (found) => html`<${Details} model=${found} tab=${tab} />`;
  return html`<${Record} noun="model" from=${model}>${details}<//>`;
}
