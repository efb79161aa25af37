// Builds the page's elements. Text only ever goes into text nodes, so no name from a user's file is
// read as markup.

function byId(id) {
  return document.getElementById(id);
}

/** Returns a new element. A child is an element, a value, an array of those, or null for none. */
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child != null));
  return node;
}

/** Returns a paragraph of small, grey text. */
function hint(text) {
  return element("p", { className: "hint" }, text);
}
