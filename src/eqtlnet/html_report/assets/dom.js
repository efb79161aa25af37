// Elements are only ever built from text nodes, so no name from a user's file is read as markup.

const byId = (id) => document.getElementById(id);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter((child) => child != null && child !== false));
  return made;
}

/** Turns an object of columns into an array of rows. */
function rowsOf(columns) {
  const names = Object.keys(columns);
  return columns[names[0]].map((_, index) => {
    const row = { index };
    for (const name of names) row[name] = columns[name][index];
    return row;
  });
}

const count = (value) => (value == null ? "" : value.toLocaleString("en"));
const digits = (value) => (value == null ? "" : value.toPrecision(3).replace("-", "−"));

function pValue(value) {
  if (value == null) return "";
  return value === 0 ? "< 1e-300" : value < 0.001 ? value.toExponential(1) : value.toPrecision(2);
}
