// A question to a model: its form beside its answer.

import { html, useEffect, useRef } from "../base/preact.js";
import { Form, Submit, useForm } from "../parts/form.js";
import { Card, Notice } from "../parts/layout.js";
import { blameLimit } from "./limit.js";

/** It is asked once as it opens. `Answer` draws what `ask` gives. */
export function Question({ model, draft, defaults, label, ask, Answer, children }) {
  const form = useForm(defaults, { draft, blame: blameLimit });
  const { result, stale, busy, faults } = form;
  const answer = useRef();
  useEffect(() => void form.run(ask), []);
  async function submit(read) {
    const found = await ask(read);
    // On a narrow screen, the answer lies below the form.
    requestAnimationFrame(() => answer.current?.scrollIntoView({ block: "start" }));
    return found;
  }
  const waiting = Object.values(faults).some(Boolean)
    ? "There is no answer to these values."
    : `Choose “${label}”.`;
  return html`
    <div class="question">
      <${Card}>
        <${Form} form=${form} submit=${submit}>
          ${children}
          <${Submit} label=${label} />
        <//>
      <//>
      <div
        class="answer"
        ref=${answer}
        role="region"
        aria-label="Answer"
        aria-busy=${Boolean(busy)}
      >
        ${result &&
        stale && html`
          <${Notice} tone="info">This answer is for the earlier values. Choose “${label}”.<//>
        `}
        ${result
          ? html`<div class=${stale ? "stale" : ""}><${Answer} model=${model} ...${result} /></div>`
          : html`<${Card}><p class="quiet empty">${busy ? "Computing…" : waiting}</p><//>`}
      </div>
    </div>`;
}
