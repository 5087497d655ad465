// Builds the page's elements. Strings become text, never markup.

const { document } = globalThis;

export const part = (id) => document.getElementById(id);

export const option = (name, value) => element("option", { value }, name);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}
