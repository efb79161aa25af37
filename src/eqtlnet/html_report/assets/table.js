// A table that can be searched and sorted, and is drawn a page at a time.

const PAGE_ROWS = 12;

/** A column has a `title` and a `value` of each row; one that has a `format` is of numbers. */
function sortableTable(holder, rows, allColumns, onChoose) {
  const columns = allColumns.filter((column) => rows.some((row) => column.value(row) != null));
  const words = columns.filter((column) => !column.format);
  const body = element("tbody");
  const place = element("span", { className: "hint" });
  const search = element("input", { type: "search", placeholder: "Search", ariaLabel: "Search the table", oninput: filter });
  const [back, next] = [["Previous", -1], ["Next", 1]].map(([label, step]) =>
    element("button", { onclick: () => draw(first + step * PAGE_ROWS) }, label));
  const headers = columns.map((column, k) => element("th", { className: column.format ? "number" : "" },
    element("button", { onclick: () => sort(k) }, column.title)));
  let sorted = rows, shown = rows, first = 0;

  function draw(start) {
    first = start;
    body.replaceChildren(...shown.slice(first, first + PAGE_ROWS).map((row) =>
      element("tr", onChoose ? { className: "chooses", tabIndex: 0, onclick: () => onChoose(row), onkeydown: (event) => event.key === "Enter" && onChoose(row) } : {},
        columns.map(({ value, format }) => format
          ? element("td", { className: "number" }, format(value(row)))
          : element("td", {}, value(row))))));
    const last = Math.min(first + PAGE_ROWS, shown.length);
    place.textContent = shown.length ? `${count(first + 1)} to ${count(last)} of ${count(shown.length)}` : "No rows";
    [back.disabled, next.disabled] = [first === 0, last === shown.length];
  }

  function filter() {
    const text = search.value.trim().toLowerCase();
    shown = text ? sorted.filter((row) => words.some(({ value }) => `${value(row) ?? ""}`.toLowerCase().includes(text))) : sorted;
    draw(0);
  }

  function sort(k) {
    const { value, format } = columns[k];
    const sign = headers[k].ariaSort === "ascending" ? -1 : 1;
    const compare = format ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
    headers.forEach((header) => header.removeAttribute("aria-sort"));
    headers[k].ariaSort = sign > 0 ? "ascending" : "descending";
    sorted = [...rows].sort((a, b) => (value(a) == null) - (value(b) == null) || sign * compare(value(a), value(b)));
    filter();
  }

  holder.classList.add("sortable");
  holder.replaceChildren(
    element("div", { className: "pager" }, search, back, next, place),
    element("div", { className: "scroll" }, element("table", {}, element("thead", {}, element("tr", {}, headers)), body)));
  draw(0);
}
