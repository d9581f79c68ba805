// The form that adds a solver.

import { go } from "../base/address.js";
import { change } from "../base/api.js";
import { html } from "../base/preact.js";
import { Field } from "../parts/fields.js";
import { Form, Submit, useForm } from "../parts/form.js";
import { Card, Heading } from "../parts/layout.js";

const EXAMPLE = "http://127.0.0.1:9001";

function blame({ status, title, message }) {
  if (!status) return ["", message];
  if (/\btoken\b/.test(message))
    return ["token", `${message} Enter the token that the worker was started with.`];
  const next =
    title === "SolverUnreachable"
      ? " Start it with romcert worker, and copy the address that it prints."
      : "";
  return ["urls", message + next];
}

/** It keeps no draft, which would hold the worker's token. */
export function AddSolver({ urls }) {
  const form = useForm({ urls }, { blame });
  async function submit(read) {
    const urls = read
      .text("urls")
      .split(/[\s,;]+/)
      .filter(Boolean);
    if (!urls.length)
      read.refuse("urls", `Enter the address that romcert worker prints, such as ${EXAMPLE}.`);
    const solver = read.done({
      urls,
      name: read.text("name") || null,
      token: read.text("token") || null,
    });
    go(`solvers/${(await change("POST", "solvers", solver)).id}`);
  }
  return html`
    <div class="column">
      <${Heading}
        title="Add solver"
        detail=${html`First serve your code with <code>romcert worker</code>.`}
      />
      <${Card}>
        <${Form} form=${form} submit=${submit}>
          <${Field}
            name="urls"
            label="Worker address"
            placeholder=${EXAMPLE}
            inputmode="url"
            hint="Several addresses, with spaces between them, are replicas that share the work."
          />
          <${Field} name="name" label="Name" maxlength="200" placeholder="The worker's own" />
          <${Field}
            name="token"
            label="Worker's token"
            type="password"
            hint="Only if it was started with one."
          />
          <${Submit} label="Add solver" />
        <//>
      <//>
    </div>`;
}
