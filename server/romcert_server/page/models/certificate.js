// The sections of the model's report, as the coordinator writes them.

import { request } from "../base/api.js";
import { useLoaded } from "../base/loading.js";
import { html, useLayoutEffect, useRef } from "../base/preact.js";
import { Loaded } from "../parts/layout.js";

// The coordinator's template escapes all text. The content security policy lets no other markup in.
const unchanged = { createHTML: (markup) => markup };
const policy = globalThis.trustedTypes?.createPolicy("report", unchanged) ?? unchanged;

function Sections({ markup }) {
  const element = useRef();
  useLayoutEffect(() => {
    const { body } = new DOMParser().parseFromString(policy.createHTML(markup), "text/html");
    element.current.replaceChildren(...body.children);
  }, [markup]);
  return html`<div ref=${element} />`;
}

export function Certificate({ model }) {
  const sections = useLoaded(
    async (options) => (await request(`${model.route}/page`, options)).text(),
    [model],
  );
  return html`
    <${Loaded} from=${sections}>
      ${(markup) => html`<${Sections} markup=${markup} />`}
    <//>`;
}
