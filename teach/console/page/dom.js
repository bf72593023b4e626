// Small tools for showing state. All text goes in as text, never as markup.
export const $ = (id) => document.getElementById(id);
export const show = (id, shown) => $(id).toggleAttribute("hidden", !shown);
export const element = (tag, properties = {}, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
};

export function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

// Makes an element's children anew, but only when `key` has changed, so that they keep the focus.
export function fill(id, key, children) {
  const [parent, text] = [$(id), JSON.stringify(key)];
  if (parent.filled === text) return;
  parent.filled = text;
  parent.replaceChildren(...children());
}

// Left alone while nothing has changed, so that it keeps a choice that the console has yet to confirm.
export function offer(id, choices, chosen) {
  const wanted = chosen ?? $(id).value;
  fill(id, [choices, chosen], () => choices.map(([value, text]) => new Option(text, value, false, value === wanted)));
}

// A slider is the user's while it is held, and for a moment after a key.
export function slide(slider, value) {
  clearTimeout(slider.later);
  const inUse = slider.matches(":active") || performance.now() - slider.movedAt < 400;
  if (inUse) slider.later = setTimeout(() => slide(slider, value), 100);
  else slider.value = value;
}

export function graph(id, values, least) {
  const top = 1.1 * Math.max(least, ...values);
  const points = values.map((value, n) => `${(100 * n) / Math.max(values.length - 1, 1)},${10 - (10 * value) / top}`);
  $(id).setAttribute("points", `0,10 ${points.join(" ")} 100,10`);
}
