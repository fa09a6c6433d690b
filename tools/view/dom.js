// Elements and text. All text from the trace is inserted as text nodes.

const elements = Object.fromEntries(document.querySelectorAll("[id]").values().map((each) => [each.id, each]));
const data = JSON.parse(elements.data.textContent); // from km_tools/view.py

// A number gets thousands separators, and a string is unchanged. The template tag `format` applies
// this to each substitution.
const formatValue = (value) => value.toLocaleString("en-US");
const format = (strings, ...values) => String.raw({ raw: strings }, ...values.map(formatValue));
const joinLines = (lines) => lines.filter(Boolean).join("\n");

// `children` is one element or string, or an array of them.
function createElement(tag, children, properties) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...[children].flat());
  return element;
}

const fillElement = (parent, items, createChild) => parent.replaceChildren(...items.map(createChild));
