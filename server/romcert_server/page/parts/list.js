// A list of solvers, jobs or models, kept up to date.

import { link } from "../base/address.js";
import { call, withQuery } from "../base/api.js";
import { useLive } from "../base/loading.js";
import { html, useState } from "../base/preact.js";
import { Button } from "./buttons.js";
import { Loaded, Writes } from "./layout.js";

const PAGE = 20;

export const Item = ({ noun, record, detail, status, actions, children }) => html`
  <li class="item">
    <div>
      <a class="name" href=${link(`${noun}s/${record.id}`)}>${record.name}</a>
      <p class="quiet">${detail}</p>
    </div>
    <div class="status">${status}</div>
    <div class="actions"><${Writes}>${actions}<//></div>
    ${children && html`<div class="wide">${children}</div>`}
  </li>`;

/** `Row` draws one record. A list with a `size` is a glance, with no search or pages. */
export function List({ noun, Row, empty, filter = {}, size }) {
  const [{ search, offset }, setView] = useState({ search: "", offset: 0 });
  const route = withQuery(`${noun}s`, { ...filter, search, offset, limit: size ?? PAGE + 1 });
  const records = useLive((options) => call(route, options), [route]);
  const turn = (pages) => setView({ search, offset: offset + pages * PAGE });
  const onInput = ({ target }) => setView({ search: target.value, offset: 0 });
  const nothing = search
    ? `No ${noun} matches “${search}”.`
    : offset
      ? `There are no older ${noun}s.`
      : empty;
  return html`
    ${!size && html`
      <input
        type="search"
        aria-label="Search ${noun}s"
        placeholder="Search ${noun}s"
        maxlength="200"
        value=${search}
        onInput=${onInput}
      />`}
    <${Loaded} from=${records}>
      ${(found) => html`
        <ul class="items">
          ${found.slice(0, PAGE).map(
            (each) => html`<${Row} key=${each.id} record=${each} />`,
          )}
        </ul>
        ${!found.length && html`<div class="quiet empty">${nothing}</div>`}
        <div class="actions pages">
          ${offset > 0 && html`<${Button} act=${() => turn(-1)}>Newer<//>`}
          ${found.length > PAGE && html`<${Button} act=${() => turn(1)}>Older<//>`}
        </div>`}
    <//>`;
}
