// Tables: a click on a heading sorts, a search box filters, and a long one is shown in part.

const collator = new Intl.Collator("en", { numeric: true });

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// As the files have numbers: three significant digits, and whole numbers in full.
function shown(value) {
  if (value === null) return "-";
  if (typeof value !== "number") return String(value);
  const size = Math.abs(value);
  if (size < 1e9 && (size >= 100 || Number.isInteger(value))) {
    return value.toLocaleString("en", { maximumFractionDigits: 0, roundingMode: "halfEven" });
  }
  if (size >= 1e-4 && size < 100) return value.toPrecision(3);
  return value.toExponential(2).replace(/e([+-])(\d)$/, "e$10$2");
}

// The number that a cell starts with, unless it states another. NaN sorts last either way.
function cellValue(cell) {
  return parseFloat(cell.dataset.value ?? cell.textContent.replaceAll(",", ""));
}

class Sheet {
  constructor(figure) {
    this.figure = figure;
    this.table = figure.querySelector("table");
    this.search = figure.querySelector("input");
    this.more = figure.querySelector(".more");
    const rest = figure.querySelector("template")?.content.children ?? [];
    this.rows = [...this.table.tBodies[0].rows, ...rest];
    this.limit = this.more ? this.table.tBodies[0].rows.length : Infinity;
    this.table.tHead.addEventListener("click", ({ target }) => this.sort(target.closest("th")));
    this.search?.addEventListener("input", () => this.show());
    this.more?.addEventListener("click", () => {
      this.limit = Infinity;
      this.show();
    });
    new ResizeObserver(() => this.pin()).observe(this.table);
    addEventListener("beforeprint", () => this.measure());
  }

  // The table's least width in letters, from which the style sheet works out a size for print.
  measure() {
    const widths = [];
    for (const cell of this.table.querySelectorAll("th, td")) {
      const longest = Math.max(...cell.textContent.split(" ").map((word) => word.length));
      const width = cell.classList.contains("long") ? 14 : longest; // long text breaks anywhere
      widths[cell.cellIndex] = Math.max(widths[cell.cellIndex] ?? 0, width);
    }
    this.table.style.setProperty("--letters", widths.reduce((sum, width) => sum + width + 1.3, 0));
  }

  // The columns that name a row stay in view, as long as they leave half of it to the others.
  pin() {
    const { clientWidth } = this.table.parentElement;
    const headings = [...(this.table.tHead.rows[0]?.cells ?? [])];
    let left = 0;
    headings.slice(0, Math.min(this.figure.dataset.keys, 2)).forEach(({ offsetWidth }, at) => {
      const fits = at === 0 || left + offsetWidth < clientWidth / 2;
      this.table.style.setProperty(`--left-${at + 1}`, fits ? `${left}px` : "auto");
      left += offsetWidth;
    });
  }

  // From columns of values by heading.
  fill(columns) {
    const entries = Object.entries(columns ?? {}).filter(([, all]) => all.some((v) => v !== null));
    const kind = (values) => (values.some((v) => v !== null && typeof v !== "number") ? "t" : "");
    const kinds = entries.map(([, values]) => kind(values));
    const headings = entries.map(([name], at) =>
      element("th", { className: kinds[at] }, element("button", {}, name.trim())),
    );
    const cells = (row) =>
      entries.map(([, values], at) => element("td", { className: kinds[at] }, shown(values[row])));
    this.table.tHead.replaceChildren(element("tr", {}, ...headings));
    this.rows = (entries[0]?.[1] ?? []).map((_, row) => element("tr", {}, ...cells(row)));
    this.figure.style.setProperty("--columns", entries.length);
    this.figure.hidden = !entries.length;
    this.figure.classList.toggle("tall", this.rows.length > 32);
    this.show();
  }

  sort(heading) {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.children) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const isText = heading.classList.contains("t");
    const keyed = this.rows.map((row) => {
      const cell = row.cells[heading.cellIndex];
      return { row, key: isText ? cell.textContent : cellValue(cell) };
    });
    keyed.sort(({ key: a }, { key: b }) =>
      isText ? sign * collator.compare(a, b) : isNaN(a) - isNaN(b) || sign * (a - b),
    );
    this.rows = keyed.map(({ row }) => row);
    this.show();
  }

  // A row matches if each word is in one of its cells.
  show() {
    const words = (this.search?.value ?? "").toLowerCase().split(/\s+/).filter(Boolean);
    const has = (row, word) =>
      [...row.cells].some((cell) => cell.textContent.toLowerCase().includes(word));
    const found = this.rows.filter((row) => words.every((word) => has(row, word)));
    const rows = document.createDocumentFragment();
    for (const row of found.slice(0, this.limit)) rows.append(row);
    this.table.tBodies[0].replaceChildren(rows);
    if (this.more) {
      this.more.hidden = found.length <= this.limit;
      this.more.textContent = `${this.limit} of ${shown(found.length)} rows. Show all`;
    }
  }
}
