// Calls to the coordinator. The token lives in this tab only.

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => sessionStorage.setItem("token", value.trim()),
  clear: () => sessionStorage.removeItem("token"),
};

export async function request(route, method = "GET", body = undefined) {
  const headers = { Authorization: `Bearer ${token.get()}`, "Content-Type": "application/json" };
  const reply = await fetch(`v1/${route}`, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error("The coordinator does not answer.");
  });
  if (reply.ok) return reply;
  const problem = await reply.json().catch(() => ({ detail: reply.statusText }));
  throw Object.assign(new Error(problem.detail), { status: reply.status });
}

export const call = async (...given) => (await request(...given)).json();

export async function download(route, name) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await request(route)).blob());
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}
