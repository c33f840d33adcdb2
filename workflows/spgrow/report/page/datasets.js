// Any one dataset: its curves, errors, predictions, trials and winners.

// `lines` has a line of JSON for each dataset of each pool. Returns what opens a dataset by name.
function exploreDatasets({ pools, files }, lines, sheets) {
  const byId = (id) => document.getElementById(id);
  const [box, splitBox] = [byId("dataset"), byId("split")];
  const all = pools.flatMap((pool) => pool.datasets.map((dataset) => ({ pool, ...dataset })));
  const [curves, predictions, front] = ["curves", "predictions", "front"].map(
    (name) => new Chart(byId(`dataset-${name}`)),
  );
  const [errors, winners] = ["errors", "winners"].map((name) => sheets.get(`dataset-${name}`));
  box.append(...all.map(({ name, pool }) => new Option(name + pool.suffix)));
  document.querySelector(".steps").hidden = all.length < 2;
  let own;

  function showSplit() {
    const split = Number(splitBox.value);
    const of = (columns) => rowsOf(columns).filter((row) => row.split === split);
    front.show(all[box.selectedIndex].pool.figures.front, { front: of(own.front), trials: of(own.trials) });
    const several = splitBox.length > 1;
    for (const row of winners.rows) {
      row.classList.toggle("chosen", several && row.cells[0].textContent === splitBox.value);
    }
  }

  function showDataset() {
    const { pool, name, about } = all[box.selectedIndex];
    own = JSON.parse(lines[box.selectedIndex]);
    byId("about").textContent = own.errors ? about : `${about}. It has no result yet.`;
    byId("previous").disabled = box.selectedIndex === 0;
    byId("next").disabled = box.selectedIndex === all.length - 1;
    curves.show(pool.figures.curves, { curves: rowsOf(own.curves), levels: rowsOf(own.levels) });
    predictions.show(pool.figures.predictions, { points: rowsOf(own.points) });
    errors.fill(own.errors);
    winners.fill(own.winners);
    const paths = pool === pools[0] && Object.hasOwn(files, name) ? files[name] : [];
    const under = (folder, words) => {
      const links = paths.filter((path) => path.startsWith(folder)).flatMap((path) => [fileLink(path), " "]);
      return links.length ? [words, ...links] : [];
    };
    byId("dataset-files").replaceChildren(...under("figures/", "Figure: "), ...under("models/", "Saved models: "));
    offer(splitBox, (own.front?.split ?? []).map(String));
    splitBox.parentElement.hidden = splitBox.length < 2;
    showSplit();
  }

  function choose(place) {
    box.selectedIndex = place;
    showDataset();
  }

  box.addEventListener("change", showDataset);
  splitBox.addEventListener("change", showSplit);
  byId("previous").addEventListener("click", () => choose(box.selectedIndex - 1));
  byId("next").addEventListener("click", () => choose(box.selectedIndex + 1));
  showDataset();
  return (poolPlace, name) => {
    const named = all.filter((each) => each.name === name);
    choose(all.indexOf(named.find(({ pool }) => pool === pools[poolPlace]) ?? named[0]));
    byId("datasets").scrollIntoView();
  };
}
