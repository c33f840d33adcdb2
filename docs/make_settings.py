"""Writes settings.md from the code: python docs/make_settings.py. A test keeps the two equal."""

import json
from pathlib import Path

from sp_core import DeepClassifier, DeepRegressor, GrownRegressor
from spgrow.learners import learner_named

PAGE = Path(__file__).with_name("settings.md")
OPENING = """# Settings and their defaults

To change how networks train, set any of these in a study's `[search]` or `[model.LABEL]` table, or
pass it to an estimator. [Studies](studies.md#choosing-what-is-searched) shows how to write a choice
or a range. This page is made from the code by `docs/make_settings.py`.

- **A study** is what a study uses or searches where its file says nothing. With `goal = "fit"`, or
  a `refit` that is never `"all"`, a grown study searches only `k`, `learning_rate`, `schedule` and
  `refit`, so that `refit = "none"` is the paper's method.
- **Estimator** is the default of `GrownRegressor`, or of `DeepRegressor` and `DeepClassifier`.
  These call a deep network's `max_neurons` its `width`.
- **Plain** is the default of `sp_core.Settings` or `DeepSettings`.
- A neuron with a learnt scalar has its start searched, from a quarter of its own to four times it.

| network | setting | a study | estimator | plain | meaning |
|---|---|---|---|---|---|
"""


def shown(value):
    if value is None:
        return ""
    if isinstance(value, dict):
        return f"{value['low']:g} to {value['high']:g}{', log' if value.get('log') else ''}"
    if isinstance(value, list):
        return " or ".join(map(shown, value))
    if isinstance(value, str):
        return f'`"{value}"`'
    return f"{value:g}" if isinstance(value, float) else json.dumps(value)


def text():
    rows = []
    for kind, estimators in (
        ("grown", [GrownRegressor()]),
        ("deep", [DeepRegressor(), DeepClassifier()]),
    ):
        learner = learner_named(kind)
        searched = learner.defaults("generalise", {})
        for name, field in learner.declared.items():
            keyword = "width" if (kind, name) == ("deep", "max_neurons") else name
            own = dict.fromkeys(shown(each.get_params().get(keyword)) for each in estimators)
            cells = [kind, f"`{name}`", shown(searched[name]), "; classes: ".join(own)]
            cells += [shown(field.default), field.metadata["help"]]
            rows.append(f"| {' | '.join(cells)} |\n")
    return OPENING + "".join(rows)


if __name__ == "__main__":
    PAGE.write_text(text(), encoding="utf-8")
