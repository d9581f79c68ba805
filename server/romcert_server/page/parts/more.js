// Long lists, a part at a time.

import { count } from "../base/digits.js";
import { html, useState } from "../base/preact.js";
import { Button } from "./buttons.js";

/** The first `items`, and a button for the rest if there is a rest. */
export function useFirst(items, size, noun) {
  const [shown, setShown] = useState(size);
  const button =
    shown < items.length && html`
      <div class="actions submit">
        <${Button} act=${() => setShown(4 * shown)}>Show more ${noun}<//>
        <span class="quiet">${count(shown)} of ${count(items.length)}</span>
      </div>`;
  return [items.slice(0, shown), button];
}
