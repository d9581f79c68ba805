// What was typed into each form. It outlasts other screens, a new sign-in and a reload.

import { useState } from "./preact.js";

const PREFIX = "draft:";
const stored = () => Object.keys(sessionStorage).filter((key) => key.startsWith(PREFIX));

export const drafts = new Map(
  stored().map((key) => [key.slice(PREFIX.length), JSON.parse(sessionStorage[key])]),
);

/** As `useState`, and kept if it has a `name`. */
export function useDraft(name, initial) {
  const [value, setValue] = useState(drafts.get(name) ?? initial);
  function keep(next) {
    setValue(next);
    if (name) drafts.set(name, next);
  }
  return [value, keep];
}

addEventListener("pagehide", () => {
  for (const key of stored()) sessionStorage.removeItem(key);
  for (const [name, values] of drafts) {
    try {
      sessionStorage.setItem(PREFIX + name, JSON.stringify(values));
    } catch {
      // A table of several megabytes does not fit. The other drafts still may.
    }
  }
});
