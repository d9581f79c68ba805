// A simple signal for each input.

import { inwards, short } from "../base/digits.js";
import { typed } from "../base/entry.js";
import { html } from "../base/preact.js";
import { Choice, Field } from "../parts/fields.js";
import { useOwnForm } from "../parts/form.js";
import { StepsField } from "../parts/steps.js";

/** A longer signal is better made and predicted outside a browser. */
const MOST_STEPS = 1_000_000;
/** Of a step: k dt can round to just below a time that lies on the grid. */
const ROUNDING = 1e-6;

/** `share` goes from 0 at the level `low` to 1 at `high`. `fields` label the settings. */
const SHAPES = {
  constant: { title: "Constant", fields: { high: "Value" }, share: () => 1 },
  step: {
    title: "Step",
    fields: { low: "Before", high: "After", at: "At time" },
    share: (t, { at }) => Number(t >= at),
  },
  pulses: {
    title: "Pulses",
    fields: { low: "Off", high: "On", period: "Period", width: "On for" },
    share: (t, { period, width }) => Number(t % period < width),
  },
  ramp: {
    title: "Ramp",
    fields: { low: "From", high: "To", rise: "Takes" },
    share: (t, { rise }) => t / rise,
    smooth: true,
  },
  sine: {
    title: "Sine",
    fields: { low: "Lowest", high: "Highest", period: "Period" },
    share: (t, { period }) => (1 + Math.sin((2 * Math.PI * t) / period)) / 2,
    smooth: true,
  },
};
const isLevel = (setting) => setting === "low" || setting === "high";

export function shapeValues({ inputs, horizon, dt }) {
  const time = (share) => Number(short(dt * Math.ceil(share * horizon), 12));
  const entries = inputs.flatMap(({ range = [0, 1] }, index) => {
    const [low, high] = inwards(range);
    const settings = {
      low,
      high,
      at: time(0.1),
      period: time(0.25),
      width: time(0.125),
      rise: time(0.5),
    };
    return [
      [`shape${index}`, "constant"],
      ...Object.entries(settings).map(([name, value]) => [`${name}${index}`, typed(value)]),
    ];
  });
  return { ...Object.fromEntries(entries), horizon: typed(horizon) };
}

export function ShapeFields({ model }) {
  const { values } = useOwnForm();
  const titles = Object.entries(SHAPES).map(([name, { title }]) => [name, title]);
  const ofInput = ({ name, unit }, index) => html`
    <div class="shape">
      <${Choice} name="shape${index}" label=${name} options=${titles} />
      <div class="fields">
        ${Object.entries(SHAPES[values[`shape${index}`]].fields).map(
          ([setting, label]) => html`
            <${Field}
              key=${setting}
              name="${setting}${index}"
              label=${label}
              context=${name}
              unit=${isLevel(setting) ? unit : model.time.unit}
            />`,
        )}
      </div>
    </div>`;
  return html`
    ${model.inputs.map(ofInput)}
    <${StepsField} system=${model} />`;
}

/** (steps, inputs). Row k is the value at time k dt. */
export function readShapes(read, { inputs, time, dt }) {
  const steps = read.number("horizon", { whole: true, within: [1, MOST_STEPS] }) ?? 0;
  const signals = inputs.map(({ unit }, index) => {
    const { fields, share, smooth } = SHAPES[read.values[`shape${index}`]];
    const rules = (setting) =>
      isLevel(setting) ? { unit } : { unit: time.unit, positive: setting !== "at" };
    const settings = Object.fromEntries(
      Object.keys(fields).map((name) => [name, read.number(`${name}${index}`, rules(name))]),
    );
    return (step) => between(settings, share((step + (smooth ? 0 : ROUNDING)) * dt, settings));
  });
  return Array.from({ length: steps }, (_, step) => signals.map((signal) => signal(step)));
}

/** Never past either level, where the bound might end. */
const between = ({ high, low = high }, share) =>
  Math.min(
    Math.max(share === 1 ? high : low + (high - low) * share, Math.min(low, high)),
    Math.max(low, high),
  );
