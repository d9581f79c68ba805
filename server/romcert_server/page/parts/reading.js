// From the texts of a form to values, or to what is wrong with each field.

import { inwards, withUnit } from "../base/digits.js";
import { readAmount, typed } from "../base/entry.js";

export class Faults extends Error {
  constructor(byField) {
    super(Object.values(byField).join(" "));
    this.byField = byField;
  }
}

export const rangeText = (range, unit) => withUnit(inwards(range).map(typed).join(" to "), unit);

/** It reads on past a fault, so that `done` reports all of them at once. */
export class Reading {
  #faults = {};

  constructor(values) {
    this.values = values;
  }

  text(name) {
    return (this.values[name] ?? "").trim();
  }

  refuse(name, reason) {
    this.#faults[name] ??= reason;
  }

  /** What `read` makes of a field's text. If it throws, that is the field's fault. */
  parsed(name, read) {
    try {
      return read(this.text(name));
    } catch (fault) {
      return this.refuse(name, fault.message);
    }
  }

  /** Undefined if it is at fault, or `optional` and empty. `checked` has the other rules. */
  number(name, { optional, ...rules } = {}) {
    return optional && !this.text(name)
      ? undefined
      : this.parsed(name, (text) => checked(text, rules));
  }

  /** From the fields `NAME.from` and `NAME.to`. */
  range(name, { optional, ...rules } = {}) {
    const ends = [`${name}.from`, `${name}.to`];
    if (optional && !ends.some((end) => this.text(end))) return undefined;
    const [low, high] = ends.map((end) => this.number(end, rules));
    if (low > high) this.refuse(ends[1], `Enter ${typed(low)} or more: the range starts there.`);
    return [low, high];
  }

  done(value) {
    if (Object.keys(this.#faults).length) throw new Faults(this.#faults);
    return value;
  }
}

function checked(text, { unit, whole, share, positive = whole, within }) {
  const { value, unit: other } = readAmount(text, { unit, whole, share });
  if (other)
    throw new Error(
      unit ? `Enter the number in ${unit}, not in “${other}”.` : `Leave out “${other}”.`,
    );
  if (whole && !Number.isInteger(value)) throw new Error("Enter a whole number.");
  if (share && !(value > 0 && value < 1))
    throw new Error(`Enter a share above 0 and below 100%, such as ${typed(0.1)}%.`);
  if (positive && value <= 0) throw new Error("Enter a number above 0.");
  if (within && (value < within[0] || value > within[1]))
    throw new Error(`Enter a value from ${rangeText(within, unit)}.`);
  return value;
}
