// Any two models, a budget and a suite. Every figure shown here was computed with the verdict.

// Offers `values`, and keeps the present choice, or else takes `wanted`, if it is among them.
function offer(select, values, wanted = select.value) {
  const unique = [...new Set(values)];
  select.replaceChildren(...unique.map((value) => new Option(value, value)));
  if (unique.includes(wanted)) select.value = wanted;
  return select.value;
}

// The chosen pair's ratio on each dataset of a suite, from the lowest.
function ratioRows(pool, suite, { model, against, budget }) {
  const is = (each, first, second) =>
    each.model === first && each.against === second && each.budget === budget;
  const straight = pool.ratios.find((each) => is(each, model, against));
  const stored = straight ?? pool.ratios.find((each) => is(each, against, model));
  if (!stored) return [];
  const turned = (value) => (value ? 1 / value : null);
  return pool.datasets
    .map(({ name, label, suite }, at) => {
      const [ratio, low, high] = [stored.ratio, stored.low, stored.high].map((all) => all?.[at]);
      const ends = straight
        ? { ratio, low, high }
        : { ratio: turned(ratio), low: turned(high), high: turned(low) };
      return { dataset: name, label, suite, model, ...ends };
    })
    .filter((row) => row.ratio && (suite === null || row.suite === suite))
    .sort((a, b) => a.ratio - b.ratio);
}

function explorePairs({ pools, headline, mostIntervals }, openDataset) {
  const section = document.getElementById("compare");
  if (!section) return;
  const suites = pools.flatMap((pool) => pool.suites.map((suite) => ({ pool, ...suite })));
  const [suiteBox, modelBox, againstBox, budgetBox] = ["suite", "model", "against", "budget"].map(
    (name) => document.getElementById(`pair-${name}`),
  );
  suiteBox.append(...suites.map(({ name }) => new Option(name)));
  suiteBox.parentElement.hidden = suites.length < 2;
  const chart = new Chart(document.getElementById("pair-figure"), ({ dataset }) =>
    openDataset(pools.indexOf(suites[suiteBox.selectedIndex].pool), dataset),
  );

  function update(wanted = {}) {
    const { pool, suite, comparisons } = suites[suiteBox.selectedIndex];
    let left = comparisons;
    for (const [field, box] of [["model", modelBox], ["against", againstBox], ["budget", budgetBox]]) {
      const value = offer(box, left.map((each) => each[field]), wanted[field]);
      left = left.filter((each) => each[field] === value);
    }
    const [chosen] = left;
    for (const place of section.querySelectorAll("[data-shows]")) {
      place.textContent = chosen[place.dataset.shows];
    }
    const ratios = ratioRows(pool, suite, chosen);
    const few = ratios.length <= mostIntervals;
    const described = structuredClone(pool.figures[few ? "intervals" : "distribution"]);
    for (const { encoding } of described.spec.concat[0].layer) encoding.x.axis.title = chosen.axis;
    chart.show({ ...described, keys: [] }, { ratios: ratios.length > 1 ? ratios : [] });
  }

  section.addEventListener("change", () => update());
  update(headline);
}
