"use strict";

const collator = new Intl.Collator("en", { numeric: true });
const comparisons = {
  "=": (a, b) => a === b, "!=": (a, b) => a !== b,
  "<": (a, b) => a < b, "<=": (a, b) => a <= b,
  ">": (a, b) => a > b, ">=": (a, b) => a >= b,
};

function makeInteractive(listing) {
  const headings = [...listing.querySelectorAll("th")];
  const numeric = headings.map((th) => th.classList.contains("n"));
  const body = listing.querySelector("tbody");
  const search = listing.querySelector("input[type=search]");
  const allColumns = listing.querySelector("input[type=checkbox]");
  const status = listing.querySelector("output");
  const rows = [...body.rows].map((tr) => ({
    tr,
    values: [...tr.cells].map((td, i) => numeric[i] ? parseFloat(td.textContent) : td.textContent.trim().toLowerCase()),
  }));
  const shown = (i) => allColumns.checked || !headings[i].classList.contains("more");

  function testOf(term) {
    const [, name, operator, wanted] = term.match(/^(\w+)(!=|<=|>=|=|<|>)(.*)$/) ?? [];
    if (!name) {
      return (row) => row.values.some((value, i) => shown(i) && (numeric[i] ? value === Number(term) : value.includes(term)));
    }
    const column = ["", "_ms", "_pct"]
      .map((unit) => headings.findIndex((th) => th.title.toLowerCase() === name + unit))
      .find((i) => i >= 0);
    if (column === undefined) throw new RangeError(`This table has no column ${name}`);
    if (wanted === "") return () => true;
    const value = numeric[column] ? parseFloat(wanted) : wanted;
    return (row) => !Number.isNaN(row.values[column]) && comparisons[operator](row.values[column], value);
  }

  function filter() {
    listing.classList.toggle("brief", !allColumns.checked);
    try {
      const terms = search.value.toLowerCase().replace(/\s*([!<>]?=|[<>])\s*/g, "$1").match(/\S+/g) ?? [];
      const tests = terms.map(testOf);
      for (const row of rows) row.tr.hidden = !tests.every((test) => test(row));
      status.value = `${rows.filter((row) => !row.tr.hidden).length} of ${rows.length} shown`;
    } catch (error) {
      for (const row of rows) row.tr.hidden = true;
      status.value = error.message;
    }
  }

  function sort(column) {
    const sign = headings[column].getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const th of headings) th.removeAttribute("aria-sort");
    headings[column].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const unknown = (value) => Number.isNaN(value) || value === "–" || value === "";
    rows.sort((first, second) => {
      const a = first.values[column], b = second.values[column];
      if (unknown(a) || unknown(b)) return unknown(a) - unknown(b);
      return sign * (numeric[column] ? a - b : collator.compare(a, b));
    });
    body.replaceChildren(...rows.map((row) => row.tr));
  }

  headings.forEach((th, column) => {
    const button = document.createElement("button");
    button.append(...th.childNodes);
    button.addEventListener("click", () => sort(column));
    th.append(button);
  });
  search.addEventListener("input", filter);
  allColumns.addEventListener("change", filter);
  listing.querySelector(".controls").hidden = false;
  filter();
}

document.querySelectorAll(".interactive").forEach(makeInteractive);

for (const figure of document.querySelectorAll("figure")) {
  const link = document.createElement("a");
  link.href = figure.querySelector("img").src;
  link.download = `${figure.dataset.name}.svg`;
  link.textContent = "Save SVG";
  figure.querySelector("figcaption").append(" ", link);
}
