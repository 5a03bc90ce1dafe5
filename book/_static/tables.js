// Keeps each table's headings in view. A table that fits the column is shown whole, and its headings stay
// under the page's top bar. A wider one scrolls in the frame that hproto/reporting/table.css gives it.

document.addEventListener("DOMContentLoaded", () => {
  for (const table of document.querySelectorAll(".bd-article :is(table.table, table.dataframe)")) {
    const frame = table.parentElement;
    const observer = new ResizeObserver(() =>
      requestAnimationFrame(() => frame.classList.toggle("fits", table.offsetWidth <= frame.offsetWidth)),
    );
    frame.classList.add("table-frame");
    observer.observe(table);
    observer.observe(frame);
  }
});
