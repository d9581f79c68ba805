// Buttons that act once, and show beside themselves why they could not.

import { change } from "../base/api.js";
import { html, useId, useLayoutEffect, useRef, useState } from "../base/preact.js";

/** The second click of a double click may land on a button that has just appeared. */
export const isRepeat = (event) => event.detail > 1;

/** While it is busy it is not `disabled`, which would take its focus. */
export function Button({ act, kind = "", children, ...attributes }) {
  const [{ busy, error }, setState] = useState({});
  async function click(event) {
    if (busy || isRepeat(event)) return;
    setState({ busy: true });
    try {
      await act();
      setState({});
    } catch (error) {
      setState({ error });
    }
  }
  return html`
    <button type="button" class=${kind} aria-busy=${busy} onClick=${click} ...${attributes}>
      ${children}
    </button>
    ${error && html`<span class="error" role="alert">${error.message}</span>`}`;
}

export function FileButton({ accept, multiple, take, children }) {
  const input = useRef();
  function chosen({ target }) {
    const files = [...target.files];
    target.value = ""; // or the same file, corrected, could not be chosen again
    if (files.length) take(files);
  }
  return html`
    <input
      type="file"
      hidden
      ref=${input}
      accept=${accept}
      multiple=${multiple}
      onChange=${chosen}
    />
    <${Button} act=${() => input.current.click()}>${children}<//>`;
}

/**
 * Escape is told at once as `cancel`, though not by every browser each time. `close` comes a frame
 * late, when the dialog may have been opened anew, so it counts only while this one is there.
 */
export function Dialog({ title, close, children }) {
  const [dialog, id] = [useRef(), useId()];
  useLayoutEffect(() => {
    const element = dialog.current;
    element.showModal();
    return () => element.close(); // this gives the focus back
  }, []);
  const closed = () => dialog.current && close();
  return html`
    <dialog ref=${dialog} aria-labelledby=${id} onCancel=${close} onClose=${closed}>
      <h2 id=${id}>${title}</h2>
      ${children}
    </dialog>`;
}

const CONSEQUENCES = {
  solver: "Its stored answers go too, so a new job pays for them again. Its jobs and models stay.",
  job: "Its settings go too. A model that it made stays.",
  model: "This cannot be undone. Download it first if you may need it again.",
};

export function Delete({ noun, record, kind, then }) {
  const [asking, setAsking] = useState(false);
  const close = () => setAsking(false);
  async function remove() {
    await change("DELETE", `${noun}s/${record.id}`);
    close();
    then?.();
  }
  return html`
    <${Button} kind=${kind} aria-label="Delete ${record.name}" act=${() => setAsking(true)}>
      Delete
    <//>
    ${asking && html`
      <${Dialog} title="Delete the ${noun} “${record.name}”?" close=${close}>
        <p>${CONSEQUENCES[noun]}</p>
        <div class="actions">
          <${Button} act=${close}>Keep it<//>
          <${Button} kind="danger" act=${remove}>Delete ${noun}<//>
        </div>
      <//>`}`;
}
