// Jobs, models and solvers, kept up to date while they are on the page.

import { call } from "./api.js";
import { badge, card, count, field, form, h, quiet } from "./dom.js";

const SHOWN = 100;
const named = (record, ...more) => h("div", {}, h("div.name", {}, record.name), quiet(more));
const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
const open = (id) => h("a.button", { href: `#/models/${id}` }, "Open model");

function duration(seconds) {
  if (seconds < 90) return `${Math.ceil(seconds)}\u00a0s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)}\u00a0min` : `${(seconds / 3600).toFixed(1)}\u00a0h`;
}

function jobItem(job, act) {
  const active = job.state === "queued" || job.state === "running";
  const facts = [
    active && job.stage,
    `${count(job.steps)}${active && job.planned ? ` of about ${count(job.planned)}` : ""} solver steps`,
    job.seconds_left && `${duration(job.seconds_left)}\u00a0left`,
  ];
  const bar = job.state === "running" && h("progress", { max: job.planned, value: job.planned && job.steps });
  const button = (label, verb) => h("button.writes", { onclick: () => act(`jobs/${job.id}/${verb}`) }, label);
  return h("div.item", {},
    named(job, `${job.kind} · ${when(job.created)}`),
    h("div", {}, badge(job.state), " ", h("span.quiet", {}, facts.filter(Boolean).join(" · ")), bar),
    h("div.actions", {}, active && button("Cancel", "cancel"), job.error && button("Retry", "retry"), job.model && open(job.model)),
    job.notice && h("div.wide.warning", {}, job.notice),
    job.state === "failed" && h("div.wide.error", {}, job.error.detail),
    ["plan", "verify"].includes(job.kind) && job.text && h("pre.wide", {}, job.text));
}

function modelItem(model) {
  const { certificate, state_size, rank, dynamics } = model.summary;
  return h("div.item", {},
    named(model, when(model.created)),
    h("div", {}, badge(certificate), " ", h("span.quiet", {}, `${count(state_size)} states → ${rank} · ${dynamics}`)),
    h("div.actions", {}, open(model.id)));
}

function solverItem(solver, act) {
  const { checks, info } = solver;
  const findings = checks?.findings.map((each) => [
    h("dt", {}, h(`span.mark.${{ true: "yes", false: "no", null: "untested" }[each.passed]}`), each.name),
    h("dd", {}, each.detail, " ", h("span.quiet", {}, each.remedy)),
  ]);
  const sizes = `${count(info.state_size)} states · ${info.dt ? `${info.input_size} input(s) · dt = ${info.dt}` : "steady"}`;
  return h("div.item", {},
    named(solver, solver.urls.join(", ")),
    h("div", {}, badge(checks ? (checks.fit ? "fit" : "unfit") : "unchecked"), " ", h("span.quiet", {}, sizes)),
    h("div.actions", {}, h("button.writes", { onclick: () => act("jobs", { solver: solver.id, kind: "check" }) }, "Check")),
    checks && h("details.wide", { open: !checks.fit }, h("summary.quiet", {}, `Checks of ${when(solver.checked)}`), h("dl.rows", {}, findings)));
}

/** Redraws only the items that changed, so that focus and open details stay. */
function liveList(route, draw, empty) {
  const list = h("div");
  let drawn = new Map();
  list.refresh = async () => {
    const records = await call(`${route}?limit=${SHOWN}`);
    drawn = new Map(records.map((record) => {
      const key = JSON.stringify(record);
      return [key, drawn.get(key) ?? draw(record)];
    }));
    const items = records.length ? [...drawn.values()] : [quiet(empty)];
    if (records.length === SHOWN) items.push(quiet(`These are the newest ${SHOWN}.`));
    for (const old of [...list.children]) if (!items.includes(old)) old.remove();
    items.forEach((item, index) => list.children[index] === item || list.insertBefore(item, list.children[index]));
  };
  return list;
}

export async function overview() {
  const [refused, offline] = [h("p.error", { role: "alert" }), h("p.warning", { role: "status" })];
  const refresh = () => Promise.all([jobs, models, solvers].map((list) => list.refresh()));
  function act(route, body) {
    refused.textContent = "";
    call(route, "POST", body).then(refresh, (problem) => (refused.textContent = problem.message));
  }
  const jobs = liveList("jobs", (job) => jobItem(job, act), "No jobs yet. Add a solver, then choose New job.");
  const models = liveList("models", modelItem, "No models yet.");
  const solvers = liveList("solvers", (solver) => solverItem(solver, act), "No solvers yet. Start one with romcert worker.");

  async function add({ urls, token }) {
    await call("solvers", "POST", { urls: urls.split(/[\s,]+/).filter(Boolean), token: token || null });
    await refresh();
  }
  const address = field("Worker URL, or several replicas", "urls", "", { type: "text", placeholder: "http://127.0.0.1:9001" });
  address.classList.add("double");
  const secret = field("Its token, if any", "token", "", { type: "password", required: false, autocomplete: "off" });
  const adding = h("div.writes", {}, form("Add solver", add, h("div.fields", {}, address, secret)));

  await refresh();
  const page = h("div", {}, offline, refused, card("Jobs", jobs), card("Models", models), card("Solvers", solvers, adding));
  (function poll() {
    setTimeout(async () => {
      if (!page.isConnected) return;
      offline.textContent = await refresh().then(() => "", (problem) => problem.message);
      poll();
    }, 700);
  })();
  return page;
}
