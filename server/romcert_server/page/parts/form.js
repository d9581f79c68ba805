// A form's state: what was typed, what is wrong with it, and what came of it.

import { useDraft } from "../base/drafts.js";
import {
  createContext,
  html,
  useContext,
  useLayoutEffect,
  useRef,
  useState,
} from "../base/preact.js";
import { isRepeat } from "./buttons.js";
import { Faults, Reading } from "./reading.js";

const Context = createContext();
export const useOwnForm = () => useContext(Context);

/**
 * With a `draft` name, the form keeps what was typed. `blame(error)` gives the field that an error
 * of the coordinator is about, and its text. A `result` is `stale` once a value has changed.
 */
export function useForm(defaults, { draft, blame = (error) => ["", error.message] } = {}) {
  const [edits, setEdits] = useDraft(draft, {});
  const [{ faults = {}, busy, result, from, refused }, setState] = useState({});
  const [element, latest, running] = [useRef(), useRef(edits), useRef()];

  const edit = (next) => setEdits((latest.current = next));
  function set(name, value) {
    edit({ ...latest.current, [name]: value });
    setState((old) => ({ ...old, faults: { ...old.faults, [name]: null, "": null } }));
  }
  function reset() {
    edit({});
    setState({});
  }
  function placed(error) {
    if (error instanceof Faults) return error.byField;
    const [name, text] = blame(error);
    return { [element.current?.querySelector(`[data-fault="${name}"]`) ? name : ""]: text };
  }
  /** `action` takes a `Reading`. The last result goes at once: it is no answer to these values. */
  async function run(action) {
    const from = latest.current;
    if (running.current === from) return;
    running.current = from;
    setState({ busy: true });
    let outcome;
    try {
      outcome = { result: await action(new Reading({ ...defaults, ...from })), from };
    } catch (error) {
      outcome = { faults: placed(error), refused: error };
    }
    if (running.current !== from) return; // newer values were sent meanwhile
    running.current = null;
    setState(outcome);
  }
  useLayoutEffect(
    () => void (refused && element.current && showFirstFault(element.current)),
    [refused],
  );
  const [values, edited, stale] = [
    { ...defaults, ...edits },
    Object.keys(edits).length > 0,
    from !== edits,
  ];
  return { values, edited, faults, busy, result, stale, element, set, reset, run };
}

function showFirstFault(form) {
  const fault = form.querySelector(".error[data-fault]:not(:empty)");
  const folded = fault?.closest("details");
  if (folded) folded.open = true;
  form.querySelector("[aria-invalid=true]")?.focus();
  fault?.scrollIntoView({ block: "nearest" });
}

export function Form({ form, submit, children, ...attributes }) {
  function onSubmit(event) {
    event.preventDefault();
    form.run(submit);
  }
  return html`
    <${Context.Provider} value=${form}>
      <form ref=${form.element} novalidate onSubmit=${onSubmit} ...${attributes}>${children}</form>
    <//>`;
}

export const Fault = ({ name, id }) => html`
  <p class="error" role="alert" id=${id} data-fault=${name}>${useOwnForm().faults[name]}</p>`;

/** The main button, any others as children, and a fault that is no one field's. */
export function Submit({ label, primary = true, children }) {
  const once = (event) => isRepeat(event) && event.preventDefault();
  return html`
    <div class="actions submit">
      <button class=${primary ? "primary" : ""} aria-busy=${useOwnForm().busy} onClick=${once}>
        ${label}
      </button>
      ${children}
    </div>
    <${Fault} name="" />`;
}
