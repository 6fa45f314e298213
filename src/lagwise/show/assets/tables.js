"use strict";

const collator = new Intl.Collator(undefined, { numeric: true });

// Orders numbers or words, with empty cells last in either direction.
function compareCells(a, b, direction) {
  if (a === null || b === null) return (a === null) - (b === null);
  if (typeof a === "string") return direction * collator.compare(a, b);
  return direction * ((a > b) - (a < b));
}

// Calls sort(column, direction) when a heading is clicked. A second click reverses the order.
function sortOnClick(table, sort) {
  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, column) => heading.addEventListener("click", () => {
    const ascending = heading.getAttribute("aria-sort") !== "ascending";
    for (const other of headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    sort(column, ascending ? 1 : -1);
    table.parentElement.scrollTop = 0;
  }));
}

function cellValue(cell) {
  const value = cell.dataset.value;
  return value ? Number(value.replace("inf", "Infinity")) : cell.textContent || null;
}

for (const table of document.querySelectorAll("table.sortable")) {
  const body = table.tBodies[0];
  sortOnClick(table, (column, direction) => {
    const key = (row) => cellValue(row.cells[column]);
    body.append(...[...body.rows].sort((a, b) => compareCells(key(a), key(b), direction)));
  });
}
