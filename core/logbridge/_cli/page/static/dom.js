// Builds elements. Text only ever goes into text nodes, so a log cannot add markup.

export function h(tag, attributes, ...children) {
  const [name, ...classes] = tag.split(".");
  const isSvg = name === "svg" || name === "path";
  const element = isSvg
    ? document.createElementNS("http://www.w3.org/2000/svg", name)
    : document.createElement(name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const button = (label, onclick, kind = "", more = {}) =>
  h(kind ? `button.${kind}` : "button", { type: "button", onclick, ...more }, label);

export const field = (label, input) => h("label.field", null, h("span", null, label), input);

export const checkbox = (label, checked, onchange = () => {}) =>
  h("label.check", null, h("input", { type: "checkbox", checked, onchange }), label);

/** `choices` are values, or pairs of a value and its label. */
export function select(choices, chosen, attributes) {
  const pairs = choices.map((each) => (Array.isArray(each) ? each : [each, each]));
  const options = pairs.map(([value, label]) => h("option", { value, selected: value === chosen }, label));
  return h("select", attributes, options);
}

/** It stays open until `submit` gives something, so that a refused fix can be corrected. */
export function ask(title, fields, action, submit) {
  const onsubmit = async (event) => {
    event.preventDefault();
    try {
      await submit();
      dialog.close();
    } catch (error) {
      fill(problem, error.message);
    }
  };
  const problem = h("p.problem", { role: "alert" });
  const buttons = h("div.row", null, h("button.primary", null, action), button("Cancel", () => dialog.close()));
  const form = h("form", { onsubmit }, h("h2", null, title), fields, problem, buttons);
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();
  dialog.querySelector("input")?.select();
}

let timer;
export function toast(text, isError = false) {
  const element = fill(document.getElementById("toast"), text);
  element.className = isError ? "shown error" : "shown";
  clearTimeout(timer);
  timer = setTimeout(() => (element.className = ""), isError ? 12000 : 6000);
}

/** Calls `show` once the element is near the screen. */
export function whenSeen(element, show) {
  const observer = new IntersectionObserver((entries) => {
    if (entries.some((entry) => entry.isIntersecting)) {
      observer.disconnect();
      show();
    }
  }, { rootMargin: "200px" });
  observer.observe(element);
}

export const whole = (number) => number?.toLocaleString("en-US") ?? "";
export const plural = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
export const figure = (number) => (number == null ? "NaN" : String(Number(number.toPrecision(4))));
export const stepRange = (run) => `${whole(run.first_step)} – ${whole(run.last_step)}`;
