// Input signals from CSV files and workbooks, which the coordinator reads.

import { call, withQuery } from "../base/api.js";
import { html, useRef, useState } from "../base/preact.js";
import { counted, labelOf } from "../base/words.js";
import { Button, FileButton } from "./buttons.js";
import { Choice, Field } from "./fields.js";
import { Fault, useOwnForm } from "./form.js";
import { Faults } from "./reading.js";

const BETWEEN_ROWS = [
  ["", "Ramp to the next row"],
  ["true", "Hold until the next row"],
];

const OPTIONS = "How to read the file";

/** The coordinator's advice names options of Python and of the command line. */
const inOwnWords = (text) => text.replace(/with `\w+` or --\w+/g, `under “${OPTIONS}”`);

async function readTable(route, file, inputs, read) {
  const columns = inputs.map((_, index) => read.text(`column${index}`));
  const query = [
    ["name", file.name],
    ["sheet", read.text("sheet")],
    ["hold", read.text("hold")],
  ];
  query.push(
    ...columns.map((column, index) => [
      "column",
      columns.some(Boolean) && (column || inputs[index].name),
    ]),
  );
  try {
    const table = await call(
      withQuery(
        route,
        query.filter(([, value]) => value),
      ),
      { body: file },
    );
    return {
      name: file.name,
      signal: table.inputs,
      note: table.note.replaceAll(`${file.name}: `, ""),
    };
  } catch (error) {
    throw new Faults({ tables: inOwnWords(error.message) });
  }
}

const TableOptions = ({ inputs, again }) => html`
  <details onChange=${again}>
    <summary>${OPTIONS}</summary>
    <div class="fields">
      ${inputs.map(
        ({ name }, index) => html`
          <${Field} name="column${index}" label="Column of ${name}" placeholder=${name} />`,
      )}
      <${Field} name="sheet" label="Sheet" />
    </div>
    <${Choice} name="hold" label="Between rows" options=${BETWEEN_ROWS} />
  </details>`;

export const Attachment = ({ name, detail, remove }) => html`
  <li class="attachment">
    <strong>${name}</strong>
    <${Button} kind="plain" aria-label="Remove ${name}" act=${remove}>Remove<//>
    <p class="quiet">${detail}</p>
  </li>`;

/** Keeps the form's `tables`, each with a `name`, a `signal` and perhaps a `note`. */
export function SignalTables({ route, inputs, multiple, children }) {
  const {
    values: { tables },
    set,
    run,
  } = useOwnForm();
  const [files, setFiles] = useState([]);
  const turns = useRef(0);
  function take(chosen) {
    setFiles(chosen);
    // A file that cannot be read must not leave an older one in its place.
    const others = multiple
      ? tables.filter(({ name }) => !chosen.some((file) => file.name === name))
      : [];
    set("tables", others);
    const turn = ++turns.current;
    return run(async (read) => {
      const found = await Promise.all(chosen.map((file) => readTable(route, file, inputs, read)));
      if (turn === turns.current) set("tables", [...others, ...found]);
    });
  }
  function attachment(table) {
    const remove = () =>
      set(
        "tables",
        tables.filter((each) => each !== table),
      );
    return html`
      <${Attachment}
        name=${table.name}
        detail=${table.note || counted(table.signal.length, "step")}
        remove=${remove}
      />`;
  }
  return html`
    <ul class="attachments">
      ${tables.map(attachment)}
    </ul>
    <div class="actions">
      <${FileButton} accept=".csv,.tsv,.txt,.dat,.xlsx" multiple=${multiple} take=${take}>
        ${multiple ? "Add tables…" : "Choose a table…"}
      <//>
      ${children}
    </div>
    <p class="quiet">CSV or .xlsx, with columns headed time, ${inputs.map(labelOf).join(", ")}.</p>
    <${Fault} name="tables" />
    ${files.length > 0 && html`<${TableOptions} inputs=${inputs} again=${() => take(files)} />`}`;
}
