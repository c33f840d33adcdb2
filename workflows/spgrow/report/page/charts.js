// Figures. A file has a figure's panels side by side; here each is drawn at the width it has, so
// that its text keeps its size on any screen, and the legend is made of buttons.

// With `ast`, Vega interprets its expressions: the page's policy allows no eval.
// Level 1 logs only errors, since it would warn of every layer that has no rows.
const EMBEDDING = {
  mode: "vega-lite", actions: false, ast: true, renderer: "svg", defaultStyle: false, logLevel: 1,
};
const SVG = "http://www.w3.org/2000/svg";

// Figures are drawn one at a time, so that the page answers meanwhile. It is busy until the last.
let drawing = Promise.resolve();
function enqueue(work) {
  document.body.ariaBusy = "true";
  const mine = drawing.then(() => new Promise(setTimeout)).then(work).catch(reportError);
  drawing = mine;
  mine.then(() => {
    if (drawing === mine) document.body.ariaBusy = "false";
  });
}

// Columns by name as a list of rows.
function rowsOf(columns) {
  const names = Object.keys(columns ?? {});
  const row = (_, at) => Object.fromEntries(names.map((name) => [name, columns[name][at]]));
  return names.length ? columns[names[0]].map(row) : [];
}

class Chart {
  constructor(figure, onPick) {
    this.figure = figure;
    this.onPick = onPick;
    this.panels = figure.querySelector(".panels");
    this.views = [];
    this.focus = "";
    figure.querySelector(".save")?.addEventListener("click", () => this.save());
    new ResizeObserver(() => {
      if (this.width && this.width !== this.panels.clientWidth) this.redraw();
    }).observe(this.panels);
  }

  // `described` has a spec, its legend's keys and a caption. `rows` replace the spec's own.
  show(described, rows = described.spec.datasets) {
    this.spec = { ...described.spec, datasets: rows };
    const models = new Set(Object.values(rows).flatMap((own) => own.map((row) => row.model)));
    this.figure.hidden = !models.size;
    const keys = described.keys.filter((key) => models.has(key.name));
    if (!models.has(this.focus)) this.focus = "";
    const hint = keys.length > 6 ? [element("span", {}, "point at a name to bring it forward")] : [];
    const legend = this.figure.querySelector(".legend");
    legend.replaceChildren(...keys.map((key) => this.button(key)), ...hint);
    this.figure.querySelector(".caption")?.replaceChildren(described.caption);
    this.redraw();
  }

  button({ name, colour, dash }) {
    const line = document.createElementNS(SVG, "path");
    const look = { d: "M0 2H24", stroke: colour, "stroke-width": 3, "stroke-dasharray": dash };
    for (const [attribute, value] of Object.entries(look)) line.setAttribute(attribute, value);
    const swatch = document.createElementNS(SVG, "svg");
    swatch.append(line);
    const button = element("button", { ariaPressed: String(name === this.focus) }, swatch, name);
    button.addEventListener("pointerenter", () => this.highlight(name));
    button.addEventListener("pointerleave", () => this.highlight(this.focus));
    button.addEventListener("click", () => {
      this.focus = this.focus === name ? "" : name;
      for (const other of button.parentElement.querySelectorAll("button")) other.ariaPressed = "false";
      button.ariaPressed = String(this.focus === name);
      this.highlight(this.focus);
    });
    return button;
  }

  highlight(model) {
    for (const view of this.views) view.signal("focus", model).runAsync();
  }

  redraw() {
    if (this.queued) return;
    this.queued = true;
    enqueue(async () => {
      this.queued = false;
      const { spec } = this;
      for (const view of this.views.splice(0)) view.finalize();
      const places = this.panels.children;
      if (places.length !== spec.concat.length) {
        this.panels.replaceChildren(...spec.concat.map(() => element("div")));
      }
      this.width = this.panels.clientWidth;
      for (const [at, panel] of this.width ? spec.concat.entries() : []) {
        const { view } = await vegaEmbed(places[at], this.alone(spec, panel, places[at]), EMBEDDING);
        view.addEventListener("click", (_, item) => item?.datum?.dataset && this.onPick(item.datum));
        this.views.push(view);
      }
    });
  }

  alone(spec, panel, place) {
    const { config, datasets } = spec;
    const own = structuredClone({ ...panel, config, datasets });
    for (const { encoding } of own.layer) {
      for (const channel of [encoding.color, encoding.strokeDash]) {
        if (channel) channel.legend = null;
      }
    }
    const values = { interactive: true, focus: this.focus };
    return {
      ...own,
      params: spec.params.map(({ name, value }) => ({ name, value: values[name] ?? value })),
      width: place.clientWidth,
      height: 1.12 * (panel.height.step ? panel.height.step * datasets[panel.name].length : panel.height),
      autosize: { type: "fit-x", contains: "padding" },
      padding: 2,
      background: "transparent",
    };
  }

  // As the files are drawn: with the legend, in black on white.
  async save() {
    const { view } = await vegaEmbed(element("div"), structuredClone(this.spec), EMBEDDING);
    const href = URL.createObjectURL(new Blob([await view.toSVG()], { type: "image/svg+xml" }));
    view.finalize();
    element("a", { href, download: `${this.figure.id}.svg` }).click();
  }
}
