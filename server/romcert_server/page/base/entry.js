// Numbers as people type them, with a decimal point or a decimal comma.

const OWN_MARK = (1.5).toLocaleString(navigator.language).includes(",") ? "," : ".";
const AMOUNT = /^([+-]?) ?([\d., ]*[\d.,])(?:e([+-]?\d+))? ?((?![\d., ]|e[+-]?\d).*)$/i;
const PLAIN = /^(\d+|\d{1,3}( \d{3})+)([.,]\d*)?$|^[.,]\d+$/;
const GROUPED = /^[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?$/;

/** What `readAmount` reads as the same number. */
export const typed = (value) => String(value).replace(".", OWN_MARK);

/**
 * The `value` at the start of a text, and the `unit` after it. The field's own `unit` may be typed
 * or left out. A `share` may be in percent. Anything that could be misread is an error.
 */
export function readAmount(text, { unit = "", whole = false, share = false } = {}) {
  const before = unit && text.endsWith(unit) ? text.slice(0, -unit.length).trim() : "";
  const rest = /[\d.,]$/.test(before) ? before : text;
  const [, sign, digits, exponent, after] =
    rest
      .replace(/[−–]/g, "-")
      .replace(/[\s'’]+/g, " ")
      .match(AMOUNT) ?? [];
  const decimal = digits && withPoint(digits, whole, exponent !== undefined);
  const percent = share && after === "%";
  const value = Number(`${sign}${decimal}e${Number(exponent ?? 0) - 2 * percent}`);
  if (!Number.isFinite(value))
    throw new Error(`Enter a number, such as ${whole ? 200 : `${typed(0.5)} or 2e-3`}.`);
  return { value, unit: percent ? "" : after };
}

function withPoint(digits, whole, scientific) {
  const [plain, grouped] = [PLAIN.test(digits), digits.match(GROUPED)];
  const asPlain = digits.replaceAll(" ", "").replace(",", ".");
  if (!grouped) return plain ? asPlain : null;
  const asGrouped = digits.replaceAll(grouped[1], "").replace(",", ".");
  if (plain && (scientific || (!whole && grouped[1] === OWN_MARK))) return asPlain;
  if (!plain || whole) return asGrouped;
  throw new Error(`${digits} could mean ${typed(asPlain)} or ${asGrouped}. Enter one of those.`);
}
