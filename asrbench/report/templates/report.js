const all = (selector, within = document) => [...within.querySelectorAll(selector)];
document.documentElement.classList.add("script");

// A select shows the elements whose data attribute of its name is its value, or all for none.
const selects = all("nav select");
function filter() {
  const hides = (element, { name, value }) =>
    name in element.dataset && value !== "" && element.dataset[name] !== value;
  for (const element of all("[data-dataset], [data-baseline]"))
    element.hidden = selects.some((select) => hides(element, select));
}
selects.forEach((select) => select.addEventListener("change", filter));
filter();

function sortKey(cell) {
  if (!cell || cell.classList.contains("why")) return null;
  const text = cell.textContent.trim();
  if (!cell.classList.contains("n")) return text;
  const number = parseFloat(text.replaceAll(",", ""));
  return Number.isNaN(number) ? null : number;
}

function sortBy(header) {
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of header.parentElement.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const body = header.closest("table").tBodies[0];
  const rows = [...body.rows].map((row) => [sortKey(row.cells[header.cellIndex]), row]);
  rows.sort(([a], [b]) => {
    if (a === null || b === null) return (a === null) - (b === null);
    return sign * (typeof a === "number" ? a - b : a.localeCompare(b, "en", { numeric: true }));
  });
  for (const [, row] of rows) row.classList.remove("same");
  body.append(...rows.map(([, row]) => row));
}

for (const header of all("th")) {
  header.tabIndex = 0;
  header.addEventListener("click", () => sortBy(header));
  header.addEventListener("keydown", (event) => event.key === "Enter" && sortBy(header));
}
