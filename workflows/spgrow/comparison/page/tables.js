// A click on a heading sorts its table; a search box hides the rows that do not match.
const collator = new Intl.Collator(undefined, { numeric: true });

for (const heading of document.querySelectorAll("th:has(button)")) {
  heading.addEventListener("click", () => {
    const body = heading.closest("table").tBodies[0];
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.children) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const numeric = heading.classList.contains("n");
    const rows = Array.from(body.rows, (row) => {
      const text = row.cells[heading.cellIndex].textContent;
      return { row, text, value: Number(text.replaceAll(",", "")) };
    });
    rows.sort((a, b) =>
      numeric
        ? isNaN(a.value) - isNaN(b.value) || sign * (a.value - b.value)
        : sign * collator.compare(a.text, b.text),
    );
    body.replaceChildren(...rows.map(({ row }) => row));
  });
}

for (const box of document.querySelectorAll("input[type=search]")) {
  box.addEventListener("input", () => {
    const wanted = box.value.toLowerCase();
    for (const row of box.parentElement.querySelectorAll("tbody tr")) {
      row.hidden = !row.textContent.toLowerCase().includes(wanted);
    }
  });
}
