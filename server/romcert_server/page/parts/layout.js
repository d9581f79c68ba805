// The pieces that every screen is made of.

import { link } from "../base/address.js";
import { find } from "../base/api.js";
import { useLoaded } from "../base/loading.js";
import { createContext, html, useContext, useEffect } from "../base/preact.js";

export const Role = createContext("read");

/** Its children are for those whose token may change things. */
export const Writes = ({ children }) => useContext(Role) === "full" && children;

export const Badge = ({ tone, children }) => html`<span class="badge ${tone}">${children}</span>`;

/** The coordinator marks commands and options with backticks. */
export const prose = (text) =>
  text.split(/`([^`]+)`/).map((part, index) =>
    index % 2
      ? html`<code>${part}</code>`
      : part,
  );

export const Notice = ({ tone = "warn", children }) => html`
  <div class="notice ${tone}" role=${tone === "bad" ? "alert" : "status"}>
    ${typeof children === "string" ? prose(children) : children}
  </div>`;

export const Card = ({ title, actions, children }) => html`
  <section class="card" aria-label=${title}>
    ${title && html`
      <div class="heading">
        <h2>${title}</h2>
        <div class="actions">${actions}</div>
      </div>`}
    ${children}
  </section>`;

export function Heading({ title, badge, detail, children }) {
  useEffect(() => void (document.title = `${title} · romcert`), [title]);
  return html`
    <div class="heading top">
      <div>
        <div class="title">
          <h1>${title}</h1>
          ${badge}
        </div>
        ${detail && html`<p class="quiet">${detail}</p>`}
      </div>
      <div class="actions">${children}</div>
    </div>`;
}

/** Pairs of a term and its value. Those with no value are left out. */
export const Rows = ({ rows }) => html`
  <dl class="rows">
    ${rows.map(
      ([term, value]) =>
        value && html`
          <dt>${term}</dt>
          <dd>${value}</dd>`,
    )}
  </dl>`;

/** The state of `useLoaded`. Its child is a function of the data. */
export const Loaded = ({ from: { data, error }, children }) => html`
  ${error && html`<${Notice} tone="bad">${error.message}<//>`}
  ${data === undefined
    ? !error &&
      html`<p class="quiet waiting" role="status">Loading…</p>`
    : children(data)}`;

const Gone = ({ noun }) => html`
  <${Heading} title="No such ${noun}" />
  <${Card}>
    <p>It may have been deleted. <a href=${link(`${noun}s`)}>See all ${noun}s</a>.</p>
  <//>`;

/** The screen of one solver, job or model. */
export const Record = ({ noun, from, children }) => html`
  <${Loaded} from=${from}>
    ${(found) =>
      found
        ? children(found)
        : html`<${Gone} noun=${noun} />`}
  <//>`;

/** Such a record: null if there is none, and undefined until that is known. */
export const useRelated = (noun, id) =>
  useLoaded(async (options) => id && find(`${noun}s/${id}`, options), [id]).data;

export function Related({ noun, id }) {
  const record = useRelated(noun, id);
  return record
    ? html`<a href=${link(`${noun}s/${id}`)}>${record.name}</a>`
    : record === null && "deleted";
}
