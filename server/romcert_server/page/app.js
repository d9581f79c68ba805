// Sign-in, and which view the address shows.

import { call, token } from "./api.js";
import { card, field, form, h, quiet } from "./dom.js";
import { modelView } from "./model.js";
import { newJobView } from "./new-job.js";
import { overview } from "./overview.js";

function signIn() {
  async function submit(values) {
    token.set(values.token);
    await call("access").catch((problem) => {
      token.clear();
      throw problem.status === 401 ? new Error("That token is not right.") : problem;
    });
    await show();
  }
  const entry = field("Token", "token", "", { type: "password", autofocus: true });
  const hint = quiet("romcert serve prints where to find it.");
  return h("div.narrow", {}, card("Sign in", form("Sign in", submit, entry, h("div.hint", {}, hint))));
}

async function view() {
  if (location.hash.startsWith("#token=")) token.set(decodeURIComponent(location.hash.slice(7)));
  if (location.hash === "#/sign-out") token.clear();
  if (/^#(token=|\/sign-out)/.test(location.hash)) history.replaceState(null, "", "#/");
  if (!token.get()) return signIn();
  try {
    document.body.classList.toggle("read-only", (await call("access")).role === "read");
    const model = location.hash.match(/^#\/models\/(\w+)$/);
    return await (model ? modelView(model[1]) : location.hash === "#/new" ? newJobView() : overview());
  } catch (problem) {
    if (problem.status !== 401) return card("Something went wrong", h("p.error", {}, problem.message));
    token.clear();
    return signIn();
  }
}

let latest = 0;
async function show() {
  const turn = ++latest;
  const content = await view();
  if (turn !== latest) return;
  document.querySelector("nav").hidden = !token.get();
  document.querySelector("main").replaceChildren(content);
}

addEventListener("hashchange", show);
show();
