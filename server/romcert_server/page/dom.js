// Elements are built from nodes and text, never from strings of HTML, so users' text stays text.

export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = name.startsWith("svg:")
    ? document.createElementNS("http://www.w3.org/2000/svg", name.slice(4))
    : document.createElement(name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(key, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

export const card = (title, ...children) => h("section.card", {}, h("h2", {}, title), children);
export const badge = (text) => h(`span.badge.${text}`, {}, text);
export const quiet = (...text) => h("div.quiet", {}, text);
export const count = (number) => number.toLocaleString("en");

export function field(label, name, value, attributes = {}) {
  const input = h("input", { name, value, type: "number", step: "any", required: true, ...attributes });
  return h("label", {}, label, input);
}

export function choice(label, name, options) {
  const entries = Object.entries(options).map(([value, text]) => h("option", { value }, text));
  return h("label", {}, label, h("select", { name, "aria-label": label }, entries));
}

/** A form whose `submit(values)` may fail, which shows the error below it. */
export function form(label, submit, ...children) {
  const error = h("p.error", { role: "alert" });
  const button = h("button.primary", {}, label);
  async function onsubmit(event) {
    event.preventDefault();
    error.textContent = "";
    button.disabled = true;
    try {
      await submit(Object.fromEntries(new FormData(event.target)));
    } catch (problem) {
      error.textContent = problem.message;
    }
    button.disabled = false;
  }
  return h("form", { onsubmit }, children, button, error);
}
