// The options of a job that the form has a place for, and what it calls them.

export const LABELS = {
  name: "Name",
  input_range: "Input ranges",
  horizon: "Steps",
  inputs: "Training signals",
  parameters: "Parameters",
  tolerance: "Tolerance",
  output_tolerance: "Error in each output",
  rank: "Rank",
  coverage: "Coverage",
  max_steps: "Most solver steps",
};

/** Messages name an option as `rank`, as spec.rank:, or bare where it can be no English word. */
const OPTION = /`(\w+)`|\bspec\.(\w+)[^\s:]*(?=:)|\b([a-z]+(?:_[a-z]+)+|^[a-z]+)\b/g;
const optionIn = (match) => match.slice(1, 4).find(Boolean);
const known = (option) => Object.hasOwn(LABELS, option);

export const inFormWords = (text) =>
  text.replace(/^Invalid job\. /, "").replace(OPTION, (...match) => {
    const option = optionIn(match);
    return known(option) ? `“${LABELS[option]}”` : (match[3] ?? `“${option}”`);
  });

/** The field that a refusal is about, and its text. */
export function blame({ status, message }) {
  const [first] = [...message.matchAll(OPTION)]
    .filter((match) => !match[3] || known(match[3]))
    .map(optionIn);
  const field = status !== 422 || !first ? "" : known(first) ? first : "more";
  return [field, inFormWords(message)];
}

/** A pair for each input, from `input_range`, which may be one pair for all. */
export const rangesOf = (given, inputs) =>
  inputs.map((_, index) => (Array.isArray(given?.[0]) ? given[index] : given));

/** The same for an option that may be one number for all. */
export const numbersOf = (given, outputs) =>
  outputs.map((_, index) => [given].flat()[index] ?? [given].flat()[0]);

/** Of one of `inputs`, or of what stands for a long one in a job's settings. */
export const signalText = (signal) =>
  signal.kind
    ? Object.entries(signal)
        .filter(([, value]) => value !== null)
        .map(([key, value]) => `${key} ${value}`)
        .join(", ")
    : `a table of ${signal.omitted?.[0] ?? signal.length} steps`;
