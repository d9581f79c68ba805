// The choice of single entries of the state, such as nodes.

import { call, withQuery } from "../base/api.js";
import { useLoaded } from "../base/loading.js";
import { html, useId, useState } from "../base/preact.js";
import { Button } from "../parts/buttons.js";
import { Loaded } from "../parts/layout.js";

const OFFERED = 6;

/** `like` is the label of some entry. */
export function EntrySearch({ model, label, like, pick }) {
  const [[search, setSearch], id] = [useState(""), useId()];
  const route = withQuery(`${model.route}/entries`, { search, limit: OFFERED });
  const found = useLoaded(
    async (options) => (search.trim() ? call(route, options) : null),
    [route],
  );
  function choose(entry) {
    pick(entry);
    setSearch("");
    document.getElementById(id).focus();
  }
  const offer = (entries) =>
    entries &&
    search && html`
      <div class="actions">
        ${entries.map(
          (entry) => html`
            <${Button} key=${entry.index} act=${() => choose(entry)}>${entry.label}<//>`,
        )}
        ${!entries.length && html`<p class="quiet">No entry has these words in its name.</p>`}
      </div>`;
  return html`
    <div class="field entry-search">
      <label for=${id}>${label}</label>
      <input
        id=${id}
        type="search"
        maxlength="200"
        placeholder=${like ? `Its number or name, such as ${like}` : "Its number or name"}
        value=${search}
        onInput=${({ target }) => setSearch(target.value)}
      />
      ${search && html`<${Loaded} from=${found}>${offer}<//>`}
    </div>`;
}
