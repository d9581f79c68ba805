// Calls to the coordinator. The token lives in this tab only.

export const token = {
  get: () => sessionStorage.getItem("token"),
  // A header can hold no other characters, and no token has them.
  set: (value) => sessionStorage.setItem("token", value.trim().replace(/[^ -~]/g, "?")),
  clear: () => sessionStorage.removeItem("token"),
};

/** Tells of a token that is `refused`, and of records that this tab has `changed`. */
export const news = new EventTarget();

const NO_ANSWER = "The coordinator does not answer. Check that romcert serve is running.";

/** A `body` is a file, or else is sent as JSON. An error has the problem's `status` and `title`. */
export async function request(route, { method, body, signal } = {}) {
  const plain = body !== undefined && !(body instanceof Blob);
  const sent = token.get();
  const type = plain ? "application/json" : body?.type;
  const headers = { Authorization: `Bearer ${sent}`, ...(type && { "Content-Type": type }) };
  method ??= body === undefined ? "GET" : "POST";
  const options = { method, headers, signal, body: plain ? JSON.stringify(body) : body };
  const reply = await fetch(`v1/${route}`, options).catch(() =>
    Promise.reject(new Error(NO_ANSWER)),
  );
  if (reply.ok) return reply;
  if (reply.status === 401 && sent === token.get()) news.dispatchEvent(new Event("refused"));
  const { title, detail } = await reply
    .json()
    .catch(() => ({ detail: `${NO_ANSWER} (HTTP ${reply.status})` }));
  throw Object.assign(new Error(detail), { status: reply.status, title });
}

export const call = async (route, options) => (await request(route, options)).json();

/** Null if there is no such record any more. */
export const find = (route, options) =>
  call(route, options).catch((problem) =>
    problem.status === 404 ? null : Promise.reject(problem),
  );

export async function change(method, route, body) {
  const reply = await request(route, { method, body });
  news.dispatchEvent(new Event("changed"));
  return reply.status === 204 ? null : reply.json();
}

export const withQuery = (route, query) => `${route}?${new URLSearchParams(query)}`;

export async function download(route, name, body) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await request(route, { body })).blob());
  link.download = name.replace(/[^\p{L}\p{N}_.-]+/gu, "-");
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
