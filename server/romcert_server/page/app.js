// Who is signed in, and which screen the address shows.

import { address, link } from "./base/address.js";
import { call, news, token } from "./base/api.js";
import { drafts } from "./base/drafts.js";
import { html, render, useLayoutEffect, useRef, useState } from "./base/preact.js";
import { capitalised } from "./base/words.js";
import { NewJob } from "./jobs/form.js";
import { Job } from "./jobs/job.js";
import { Jobs } from "./jobs/list.js";
import { Models } from "./models/list.js";
import { Model } from "./models/model.js";
import { Overview } from "./overview.js";
import { Button } from "./parts/buttons.js";
import { Notice, Role } from "./parts/layout.js";
import { SignIn } from "./sign-in.js";
import { AddSolver } from "./solvers/add.js";
import { Solvers } from "./solvers/list.js";
import { Solver } from "./solvers/solver.js";

const SECTIONS = new Map([
  ["solvers", { All: Solvers, One: Solver, New: AddSolver }],
  ["jobs", { All: Jobs, One: Job, New: NewJob }],
  ["models", { All: Models, One: Model }],
]);

function Screen({ path: [section, id, tab], query, role }) {
  const { All = Overview, One, New } = SECTIONS.get(section) ?? {};
  if (id === "new" && New && role === "full")
    return html`<${New} ...${query} />`;
  return One && /^[0-9a-f]+$/.test(id)
    ? html`<${One} id=${id} tab=${tab} />`
    : html`<${All} />`;
}

/** The link that `romcert serve` prints holds the token, which must not stay in the history. */
function takeToken() {
  if (!location.hash.startsWith("#token=")) return false;
  token.set(decodeURIComponent(location.hash.slice("#token=".length)));
  history.replaceState(null, "", link(""));
  return true;
}

function useSession() {
  const [session, setSession] = useState({});
  const [place, setPlace] = useState(address);
  function enter() {
    if (!token.get()) return setSession({ out: true });
    return call("access").then(
      setSession,
      (error) => error.status === 401 || setSession({ error }),
    );
  }
  function leave() {
    token.clear();
    drafts.clear();
    setSession({ out: true });
  }
  useLayoutEffect(() => {
    news.addEventListener("refused", () => {
      token.clear();
      setSession((old) => (old.out ? old : { out: true, refused: true }));
    });
    addEventListener("hashchange", () => {
      if (takeToken()) enter();
      setPlace(address());
    });
    enter();
  }, []);
  return { ...session, place, setSession, enter, leave };
}

const Navigation = ({ current, leave }) => html`
  <nav aria-label="Sections">
    ${[...SECTIONS.keys()].map(
      (name) => html`
        <a href=${link(name)} aria-current=${name === current && "page"}>${capitalised(name)}</a>`,
    )}
    <${Button} kind="plain" act=${leave}>Sign out<//>
  </nav>`;

function App() {
  const { role, out, refused, error, place, setSession, enter, leave } = useSession();
  const [main, screen] = [useRef(), link(place.path.slice(0, 2).join("/"), place.query)];
  useLayoutEffect(() => void scrollTo(0, 0), [place, role]);
  useLayoutEffect(() => void (role && main.current.focus({ preventScroll: true })), [screen, role]);
  return html`
    <header>
      <a class="brand" href=${link("")}>romcert</a>
      ${role && html`<${Navigation} current=${place.path[0]} leave=${leave} />`}
    </header>
    <main ref=${main} tabindex="-1">
      ${error && html`
        <${Notice} tone="bad">${error.message} <${Button} act=${enter}>Try again<//><//>`}
      ${out && html`<${SignIn} refused=${refused} enter=${setSession} />`}
      ${role && html`
        <${Role.Provider} value=${role}><${Screen} key=${screen} role=${role} ...${place} /><//>`}
    </main>`;
}

history.scrollRestoration = "manual";
takeToken();
render(
  html`<${App} />`,
  document.body,
);
