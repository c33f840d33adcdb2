// Starts the page.

// In a frame such as MLflow's the page has no address, so the files beside it cannot be reached.
// Nor may it start a download.
const hasFolder = ["file:", "http:", "https:"].includes(location.protocol);

function fileLink(path) {
  return element("a", hasFolder ? { href: path, title: path } : { title: path }, path.split("/").pop());
}

async function unpack(id) {
  const letters = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < letters.length; at++) bytes[at] = letters.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

function wirePage() {
  // A frame may send links to a new window, so sections are scrolled to and not navigated to.
  for (const link of document.querySelectorAll("nav a")) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      document.querySelector(link.getAttribute("href")).scrollIntoView();
    });
  }
  if (!hasFolder) {
    for (const link of document.querySelectorAll(".files a")) link.removeAttribute("href");
    for (const button of document.querySelectorAll(".save")) button.hidden = true;
  }
  document.getElementById("theme").addEventListener("click", () => {
    const { style } = document.documentElement;
    const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    style.colorScheme = (style.colorScheme || preferred) === "dark" ? "light" : "dark";
  });
}

async function start() {
  wirePage();
  const sheets = new Map(
    Array.from(document.querySelectorAll(".sheet"), (figure) => [figure.id, new Sheet(figure)]),
  );
  const lines = unpack("details");
  const explored = JSON.parse(await unpack("explored"));
  let openDataset;
  const draw = (figure) =>
    new Chart(figure, ({ dataset }) => openDataset(0, dataset)).show(
      explored.figures[figure.dataset.figure],
    );
  const [first, ...rest] = document.querySelectorAll("[data-figure]");
  draw(first);
  explorePairs(explored, (...which) => openDataset(...which));
  openDataset = exploreDatasets(explored, (await lines).split("\n"), sheets);
  rest.forEach(draw);
  for (const table of document.querySelectorAll(".of-datasets")) {
    table.tBodies[0].addEventListener("click", ({ target }) => {
      if (target.cellIndex === 0) openDataset(table.closest("figure").dataset.pool, target.textContent);
    });
  }
}

start();
