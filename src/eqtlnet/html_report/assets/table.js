// A table that can be searched and sorted, and is drawn a page at a time.
//
// A column has a `title`, and a function `value` of a row. A column of numbers also has a `format`.
// The search looks in the other columns.

const ROWS_PER_PAGE = 12;

/** Turns an object of columns, as Python sends it, into rows that know their `index`. */
function rowsFromColumns(columns) {
  const names = Object.keys(columns);
  return columns[names[0]].map((_, index) => {
    const row = { index };
    for (const name of names) row[name] = columns[name][index];
    return row;
  });
}

/** Returns a column that shows one field of each row. */
function fieldColumn(title, field, format) {
  return { title, value: (row) => row[field], format };
}

class SortableTable {
  /** Columns with no value are left out. If there is an `onChoose`, rows can be clicked. */
  constructor(rows, columns, onChoose) {
    this.rows = rows;
    this.columns = columns.filter((column) => rows.some((row) => column.value(row) != null));
    this.onChoose = onChoose;
    this.sortedRows = rows;
    this.matchingRows = rows;
    this.pageStart = 0;

    this.searchBox = element("input", {
      type: "search",
      placeholder: "Search",
      ariaLabel: "Search the table",
      oninput: () => this.applySearch(),
    });
    this.previousButton = this.pageButton("Previous", -ROWS_PER_PAGE);
    this.nextButton = this.pageButton("Next", ROWS_PER_PAGE);
    this.pageLabel = element("span", { className: "hint" });
    this.headers = this.columns.map((column, index) => {
      const button = element("button", { onclick: () => this.sortBy(index) }, column.title);
      return element("th", { className: column.format ? "number" : "" }, button);
    });
    this.body = element("tbody");
  }

  /** Replaces a container's contents with the table's first page. */
  showIn(container) {
    const controls = [this.searchBox, this.previousButton, this.nextButton, this.pageLabel];
    const head = element("thead", {}, element("tr", {}, this.headers));
    container.classList.add("sortable");
    container.replaceChildren(
      element("div", { className: "pager" }, controls),
      element("div", { className: "scroll" }, element("table", {}, head, this.body)),
    );
    this.drawPage(0);
  }

  pageButton(label, step) {
    return element("button", { onclick: () => this.drawPage(this.pageStart + step) }, label);
  }

  drawPage(start) {
    const nRows = this.matchingRows.length;
    const end = Math.min(start + ROWS_PER_PAGE, nRows);
    const pageRows = this.matchingRows.slice(start, end);
    this.pageStart = start;
    this.body.replaceChildren(...pageRows.map((row) => this.rowElement(row)));
    this.pageLabel.textContent = nRows
      ? `${formatCount(start + 1)} to ${formatCount(end)} of ${formatCount(nRows)}`
      : "No rows";
    this.previousButton.disabled = start === 0;
    this.nextButton.disabled = end === nRows;
  }

  rowElement(row) {
    const cells = this.columns.map(({ value, format }) => {
      if (format) return element("td", { className: "number" }, format(value(row)));
      return element("td", {}, value(row));
    });
    if (!this.onChoose) return element("tr", {}, cells);
    const properties = {
      className: "clickable",
      tabIndex: 0,
      onclick: () => this.onChoose(row),
      onkeydown: (event) => {
        if (event.key === "Enter") this.onChoose(row);
      },
    };
    return element("tr", properties, cells);
  }

  applySearch() {
    const query = this.searchBox.value.trim().toLowerCase();
    const textColumns = this.columns.filter((column) => !column.format);
    const isMatch = (row) =>
      textColumns.some(({ value }) => `${value(row) ?? ""}`.toLowerCase().includes(query));
    this.matchingRows = query ? this.sortedRows.filter(isMatch) : this.sortedRows;
    this.drawPage(0);
  }

  /** Sorts upward by a column, or downward if it is sorted so already. Missing values come last. */
  sortBy(columnIndex) {
    const { value, format } = this.columns[columnIndex];
    const isAscending = this.headers[columnIndex].ariaSort !== "ascending";
    for (const header of this.headers) header.removeAttribute("aria-sort");
    this.headers[columnIndex].ariaSort = isAscending ? "ascending" : "descending";

    const direction = isAscending ? 1 : -1;
    const compare = format ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
    this.sortedRows = [...this.rows].sort((firstRow, secondRow) => {
      const first = value(firstRow);
      const second = value(secondRow);
      if ((first == null) !== (second == null)) return first == null ? 1 : -1;
      return direction * compare(first, second);
    });
    this.applySearch();
  }
}
