// All solvers.

import { link } from "../base/address.js";
import { html } from "../base/preact.js";
import { dotted, when } from "../base/words.js";
import { Delete } from "../parts/buttons.js";
import { Card, Heading, Writes } from "../parts/layout.js";
import { Item, List } from "../parts/list.js";
import { Fitness } from "./checks.js";
import { identityOf, sizesOf } from "./system.js";

const Row = ({ record }) => html`
  <${Item}
    noun="solver"
    record=${record}
    detail=${dotted(identityOf(record), when(record.created))}
    status=${html`
      <${Fitness} checks=${record.checks} />
      <span class="quiet">${sizesOf(record.info)}</span>`}
    actions=${html`<${Delete} noun="solver" record=${record} kind="plain" />`}
  />`;

export const NO_SOLVERS = html`
  <p>No solvers yet.</p>
  <${Writes}>
    <p>Start one with <code>romcert worker</code>, then <a href="#/solvers/new">add it</a>.</p>
  <//>`;

export const SolverList = (options) => html`
  <${List} noun="solver" Row=${Row} empty=${NO_SOLVERS} ...${options} />`;

export const Solvers = () => html`
  <${Heading} title="Solvers" detail="Your simulation codes, each served by a worker.">
    <${Writes}><a class="button primary" href=${link("solvers/new")}>Add solver</a><//>
  <//>
  <${Card}><${SolverList} /><//>`;
