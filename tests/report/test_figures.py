import numpy as np
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from spgrow.colours import colours
from spgrow.comparison.pool import pools
from spgrow.comparison.verdict import weigh
from spgrow.report.figures.bands import bands
from spgrow.report.figures.gallery import figures
from spgrow.report.figures.labels import short_labels
from spgrow.report.figures.legend import Legend
from spgrow.report.importance import importances
from spgrow.report.subject import Subject


def drawn(*results):
    every = pools(results)
    finding = weigh(every).overall
    return figures([Subject(pool, "") for pool in every], finding, Legend.of(every, finding))


def test_the_curves_end_at_the_verdicts_own_figures_in_mlflows_colours(published):
    report = published("classes")
    main = drawn(report.results)["curves"]
    ends = main.rows["curves"].group_by("model").last().select("model", "test_mid").rows()
    levels = main.rows["levels"].select("model", "test").rows()
    stated = {each.model: each.test for each in report.verdict.overall.standings}
    assert dict(ends + levels) == pytest.approx(stated)
    shown = {key.name: key.colour for key in main.keys}
    assert colours(report.results.study.models).items() <= shown.items()


def test_a_run_is_interpolated_between_its_stages_and_unmeasured_before_the_first(made_up):
    results = made_up(splits=1, seeds=1, trials=1)
    staged = (pl.col("model") == "relu") | pl.col("neurons").is_in([2, 8])
    vars(results)["winner_curves"] = results.winner_curves.filter(staged)
    [pool] = pools([results])
    curve = bands(pool).filter(pl.col("point") <= 8, model="sp")
    assert curve["measured"].to_list() == [False] + [True] * 7
    at_2, at_4, at_8 = curve.filter(pl.col("point").is_in([2.0, 4.0, 8.0]))["test_mid"]
    np.testing.assert_allclose([at_2, at_8], pool.winner_curves.filter(model="sp")["test"])
    assert at_4 == pytest.approx((at_2 * at_8) ** 0.5)


def test_the_main_figure_averages_only_datasets_that_have_the_same_models(made_up):
    main = drawn(made_up(["a"]), made_up(["b", "c"], models=["relu", "glu"]))["curves"]
    assert main.title == "Geometric mean over 2 datasets"
    assert set(main.rows["curves"]["model"]) == {"relu", "glu"}
    assert "sp" not in [key.name for key in main.keys]


def test_importances_find_the_setting_that_matters(made_up):
    found = importances(pools([made_up(trials=30, network="deep")])[0])
    assert {"k", "learning_rate", "layers"} <= set(found["sp"])
    assert all(max(shares, key=shares.get) == "learning_rate" for shares in found.values())


@given(st.lists(st.text("ab\n", max_size=40).map(lambda part: f"{'x' * 15}{part}{'y' * 15}")))
@example(["a" * 30 + middle + "b" * 30 for middle in ("1", "2")])
def test_shortened_names_differ(names):
    labels = short_labels(names, 24)
    assert len(set(labels.values())) == len(set(names))
    assert all(len(label.split(" (")[0]) <= 24 for label in labels.values())


def test_a_shortened_name_shows_where_it_differs():
    names = [f"sales of the northern region in {year} by store and week" for year in (2019, 2020)]
    first, second = short_labels(names, 24).values()
    assert ("2019" in first, "2020" in second) == (True, True)
