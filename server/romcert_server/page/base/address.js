// The part of the address that says which screen to show, as in #/jobs/new?solver=3f2a.

export function address() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  return {
    path: path.split("/").filter(Boolean),
    query: Object.fromEntries(new URLSearchParams(query)),
  };
}

export function link(path, query = {}) {
  const given = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return `#/${path}${given && `?${given}`}`;
}

export const go = (path, query) => location.assign(link(path, query));
