// A limit to check: its fields, and the verdict.

import { short, withUnit } from "../base/digits.js";
import { readAmount } from "../base/entry.js";
import { html } from "../base/preact.js";
import { labelOf } from "../base/words.js";
import { Choice, Field, Group } from "../parts/fields.js";
import { useOwnForm } from "../parts/form.js";
import { Notice } from "../parts/layout.js";

const RELATIONS = [
  ["<", "at most"],
  [">", "at least"],
];
const subjectsOf = ({ outputs, fields }) => [...outputs, ...fields];
const chosen = (model, { subject }) => subjectsOf(model).find(({ key }) => key === subject);

/** The hottest point need not be an output, so a field comes first if it is a known quantity. */
export function limitValues(model) {
  const subject = model.fields.find(({ unit }) => unit) ?? subjectsOf(model)[0];
  return { subject: subject.key, relation: "<" };
}

/** Of the coordinator's refusals, those of a limit's unit. */
export const blameLimit = ({ message }) => [
  /does not suit|does not know the unit/.test(message) ? "limit" : "",
  message,
];

export function LimitFields({ model }) {
  const { unit } = chosen(model, useOwnForm().values);
  const subjects = subjectsOf(model).map((each) => [
    each.key,
    `${labelOf(each)}${each.size ? ", every entry" : ""}`,
  ]);
  return html`
    <${Group} title="A limit to check">
      <${Choice} name="subject" label="Of" options=${subjects} />
      <div class="fields">
        <${Choice} name="relation" label="Must be" options=${RELATIONS} />
        <${Field}
          name="limit"
          label="Limit"
          placeholder="None"
          hint=${unit && `In ${unit}, or add a unit`}
        />
      </div>
    <//>`;
}

/** None or one, as the coordinator takes them. It converts the unit. */
export function readLimits(read) {
  if (!read.text("limit")) return [];
  const { value, unit } = read.parsed("limit", readAmount) ?? {};
  return [`${read.values.subject} ${read.values.relation} ${value} ${unit}`];
}

const VERDICTS = {
  holds: ["good", "The limit holds"],
  fails: ["bad", "The limit fails"],
  undecided: ["warn", "Undecided"],
};

/** `runs` says for which runs a limit that holds does so. */
export function Verdict({ check: { answer, limit, lower, certificate, peak }, runs }) {
  const [tone, words] = VERDICTS[answer];
  const why = {
    holds: ` ${runs}`,
    fails: "",
    undecided: peak.bound === null ? ": there is no bound" : ": the limit lies within the bound",
  }[answer];
  const basis =
    certificate === "statistical" && answer !== "undecided" ? ", by a statistical bound" : "";
  const wanted = `${lower ? "at least" : "at most"} ${withUnit(short(limit, 10), peak.unit)}`;
  return html`
    <${Notice} tone=${tone}>
      <p class="lead"><strong>${words}${why}${basis}.</strong></p>
      <p>${peak.name} must be ${wanted}. ${peak.text}.</p>
    <//>`;
}
