// Labels, times and lists as text.

import { count } from "./digits.js";

/** From a label such as "cpu [W]". */
export function quantity(label) {
  const [, name = label, unit = ""] = label.match(/^(.*?)\s*\[([^[\]]*)\]\s*$/s) ?? [];
  return { name, unit };
}

export const labelOf = ({ name, unit }) => (unit ? `${name} [${unit}]` : name);
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const when = (time) =>
  new Date(time)
    .toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" })
    .replaceAll(" ", "\u00a0");
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
