// The first screen: the newest of everything.

import { link } from "./base/address.js";
import { html } from "./base/preact.js";
import { JobList, NewJobLink } from "./jobs/list.js";
import { ModelList } from "./models/list.js";
import { Card, Heading } from "./parts/layout.js";
import { SolverList } from "./solvers/list.js";

const NEWEST = 5;

const Glance = ({ title, List }) => html`
  <${Card}
    title=${title}
    actions=${html`<a href=${link(title.toLowerCase())}>All ${title.toLowerCase()}</a>`}
  >
    <${List} size=${NEWEST} />
  <//>`;

export const Overview = () => html`
  <${Heading}
    title="Overview"
    detail="Add a solver, learn a model of it in a job, and ask the model."
  >
    <${NewJobLink} />
  <//>
  <${Glance} title="Jobs" List=${JobList} />
  <${Glance} title="Models" List=${ModelList} />
  <${Glance} title="Solvers" List=${SolverList} />`;
