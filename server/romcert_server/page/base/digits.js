// Numbers to read. Rounding never makes a bound smaller, or a range wider.

export const count = (number) => number.toLocaleString("en");
export const withUnit = (text, unit) => (unit ? `${text}\u00a0${unit}` : text);
export const percent = (share) => `${short(100 * share, 12)}%`;

export function short(value, digits = 6) {
  const rounded = Number(value.toPrecision(digits));
  const size = Math.abs(rounded);
  return size && (size < 1e-4 || size >= 1e7) ? rounded.toExponential() : String(rounded);
}

/** With two digits. */
export function upwards(bound) {
  const nearest = short(bound, 2);
  return Number(nearest) >= bound
    ? nearest
    : short(Number(nearest) + 10 ** (Math.floor(Math.log10(bound)) - 1), 2);
}

/** A value with no bound of its own, such as an input. */
export const plain = (value, unit) => withUnit(short(value), unit);

/** The printed interval holds the true one. Only the last digits of the value are in doubt. */
export function plusMinus(value, bound, unit) {
  if (!Number.isFinite(bound)) return `${plain(value, unit)}, no bound`;
  const certain = value && bound ? Math.ceil(Math.log10(Math.abs(value) / bound)) : 4;
  const text = short(value, Math.min(Math.max(certain + 2, 4), 10));
  return withUnit(`${text} ±\u00a0${upwards(bound + Math.abs(Number(text) - value))}`, unit);
}

/** One of the `values` of a trace, which may have `bounds` or a `format` of its own. */
export const valueAt = ({ values, bounds, format = plain }, index, unit) =>
  bounds ? plusMinus(values[index], bounds[index], unit) : format(values[index], unit);

/** The ends of a range, with four digits or as many more as keep them inside it. */
export const inwards = ([low, high]) => [towards(low, high), towards(high, low)];

function towards(end, other) {
  if (Number(end.toPrecision(6)) === end) return end; // as someone typed it, such as 273.15
  const near = end + (other - end) / 1000;
  for (let digits = 4; digits < 17; digits++) {
    const rounded = [end, (end + near) / 2].map((each) => Number(each.toPrecision(digits)));
    const inside = rounded.find(
      (each) => Math.min(end, near) <= each && each <= Math.max(end, near),
    );
    if (inside !== undefined) return inside;
  }
  return end;
}

export function duration(seconds) {
  if (seconds < 90) return withUnit(String(Math.ceil(seconds)), "s");
  if (seconds < 5400) return withUnit(String(Math.round(seconds / 60)), "min");
  return seconds < 48 * 3600
    ? withUnit(short(seconds / 3600, 2), "h")
    : withUnit(short(seconds / 86400, 2), "days");
}
