import json

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spgrow.cli.predict import predict
from spgrow.data.source import Spelling
from spgrow.errors import InputError
from spgrow.model import Model, PredictionWarning
from spgrow.model.example import example
from spgrow.model.fitting import one_dataset
from spgrow.model.long_table import forecast_all
from spgrow.model.steps import NEARER_STEPS, nearer_datasets

pytestmark = pytest.mark.filterwarnings("error")

WAVE = 20 + 5 * np.sin(np.arange(400) / 3)  # which two lags foretell exactly
KEYS = {"time": "when", "lags": 2, "horizon": 3}


def wave(times):
    return pd.DataFrame({"when": times, "y": WAVE[: len(times)]})


def dates(start, frequency, **more):
    return pd.date_range(start, periods=60, freq=frequency, **more)


CALENDARS = {
    "days": dates("2020-01-01", "D"),
    "workdays": dates("2020-01-01", "B"),
    "weeks": dates("2020-01-01", "W"),
    "fortnights": dates("2020-01-01", "14D"),
    "four weeks": dates("2020-01-01", "28D"),
    "30 days": dates("2020-01-01", "30D"),
    "month starts": dates("2019-04-01", "MS"),
    "month ends": dates("2019-06-01", "ME"),
    "the 28th, up to February": dates("2018-06-01", "MS") + pd.Timedelta(days=27),
    "last workdays": dates("2018-08-01", "BME"),
    "first workdays": dates("2018-08-01", "BMS"),
    "third Fridays": dates("2018-08-01", "WOM-3FRI"),
    "last Thursdays": dates("2018-08-01", pd.offsets.LastWeekOfMonth(weekday=3)),
    "1st and 15th": dates("2018-08-01", "SMS"),
    "15th and last": dates("2018-08-01", "SME"),
    "quarters' last workdays": dates("2001-01-01", "BQE"),
    "years": dates("1960-01-01", "YS"),
    "minutes": dates("2020-01-01", "10min"),
    "hours, up to midnight": dates("2020-01-01 15:00", "h"),
    "into summer time": dates("2021-03-25 17:00", "h", tz="Europe/Paris"),
    "out of summer time": dates("2021-11-04 16:00", "h", tz="America/Toronto"),
    "noons, into summer time": dates("2021-01-29 12:00", "D", tz="Europe/Paris"),
    "steps": pd.Index(range(0, 300, 5)),
}


@pytest.mark.parametrize("name", CALENDARS)
def test_a_series_is_carried_on_by_its_own_calendar(name, linear):
    frame = wave(CALENDARS[name])
    model = linear(frame[:57], **KEYS)
    for past in (frame[:57][::-1], frame[55:57]):
        forecast = model.predict(past)
        assert list(forecast["step"]) == [1, 2, 3]
        times = forecast["time"] if name == "steps" else map(pd.Timestamp, forecast["time"])
        assert list(map(str, times)) == list(map(str, frame["when"][57:]))
        np.testing.assert_allclose(forecast["prediction"], WAVE[57:60], atol=0.05)


def test_rows_that_date_their_months_otherwise(linear):
    model = linear(wave(CALENDARS["month starts"]), **KEYS)
    found = model.predict(wave(CALENDARS["month ends"][:9]))["time"]
    assert list(map(str, found)) == ["2020-03-31", "2020-04-30", "2020-05-31"]


@pytest.mark.parametrize(
    ("zone", "start", "expected"),
    [
        ("Asia/Kolkata", "2024-05-01 12:00", "2024-05-04T00:00:00+05:30"),
        ("Asia/Kathmandu", "2024-05-01 12:00", "2024-05-04T00:00:00+05:45"),
        ("America/Lima", "2024-05-01 12:00", "2024-05-04T00:00:00-05:00"),
        ("Europe/Oslo", "2024-03-30 11:00", "2024-04-02T00:00:00+02:00"),
    ],
)
def test_written_offsets_are_kept(zone, start, expected, linear, file, run, tmp_path):
    frame = wave(dates(start, "h", tz=zone))
    path = file(frame.to_csv(index=False))
    model = linear(path, **KEYS)
    model.save(tmp_path / "m")
    assert run(predict, tmp_path / "m", path).stdout.split()[1].startswith(f"1,{expected},")
    in_utc = pl.read_csv(path, try_parse_dates=True)
    local = frame.assign(when=frame["when"].dt.tz_localize(None))
    for same in (in_utc, local, frame):
        assert model.predict(same)["time"][0].isoformat() == expected


def test_rows_from_another_zone_keep_it_with_a_warning(linear):
    model = linear(wave(dates("2024-05-01", "h", tz="Europe/Oslo")), **KEYS)
    with pytest.warns(PredictionWarning, match="in another zone"):
        found = model.predict(wave(dates("2024-05-01 12:00", "h", tz="Asia/Tokyo")))
    assert found["time"][0].isoformat() == "2024-05-04T00:00:00+09:00"


def test_local_times_change_with_the_clocks_that_training_showed(linear):
    hours = dates("2022-10-29", "h", tz="Europe/Rome").tz_localize(None)
    model = linear(wave(hours), **KEYS)
    spring = wave(pd.date_range("2023-03-25 22:00", periods=3, freq="h"))
    assert [time.hour for time in model.predict(spring)["time"]] == [1, 3, 4]


@pytest.mark.parametrize(
    ("trained", "new", "message"),
    [
        ("month starts", "days", "are 1 day apart, but the model's were 1 month apart"),
        ("days", "month starts", "are 1 month apart, but the model's were 1 day apart"),
        ("days", "minutes", "are 10 minutes apart"),
        ("workdays", "weeks", "are 7 days apart"),
        ("workdays", "days", "fall on days of the week that the model's did not"),
        ("days", "steps", "the model's 'when' holds dates"),
    ],
)
def test_rows_of_another_calendar_are_refused(trained, new, message, linear):
    with pytest.raises(InputError, match=message):
        linear(wave(CALENDARS[trained]), **KEYS).predict(wave(CALENDARS[new]))


def test_a_holiday_marked_as_missing_is_no_gap(linear, file):
    frame = wave(CALENDARS["workdays"]).astype({"y": object})
    model = linear(frame.astype({"y": float}), **KEYS)
    frame.loc[58, "y"] = "."
    assert len(model.prediction(file(frame.to_csv(index=False)), Spelling()).frame) == 3


def test_day_first_dates_and_a_time_in_two_columns(linear):
    hours = dates("2020-01-30", "h")
    frame = wave(hours.strftime("%d/%m/%Y")).assign(hour=hours.hour)
    model = linear(frame, **KEYS | {"time": "when,hour"})
    assert str(model.predict(frame[-2:])["time"][0]) == "2020-02-01 12:00:00"
    assert len(model.predict(example(model.to_bytes()).inputs)) == 3


def test_how_much_past_a_forecast_needs(linear):
    frame = pl.DataFrame({"when": range(60), "y": WAVE[:60]})
    model = linear(frame, time="when", lags=4, horizon=3)
    assert list(model.predict(frame.tail(4))["time"]) == [60, 61, 62]
    with_future = pl.concat([frame, pl.DataFrame({"when": [60, 61]})], how="diagonal")
    assert model.predict(with_future).equals(model.predict(frame))
    for short in (frame.tail(3), frame.filter(pl.col("when") != 57), with_future[60:]):
        with pytest.raises(InputError, match="needs the last 4 values of 'y' without a gap"):
            model.predict(short)


@pytest.mark.parametrize("horizon", [6, 2 * NEARER_STEPS + 5])
def test_every_step_uses_the_newest_observation(horizon, linear):
    model = linear({"y": WAVE[:300]}, lags=2, horizon=horizon)
    found = model.predict({"y": WAVE[:300]})["prediction"]
    np.testing.assert_allclose(found, WAVE[300 : 300 + horizon], atol=0.05)

    walk = np.random.default_rng(0).normal(size=3000).cumsum()
    model = linear({"y": walk}, lags=1, horizon=horizon)
    before, after = (
        model.predict({"y": [*walk, walk[-1] - drop]})["prediction"] for drop in (0, 4)
    )
    assert ((before - after) > 2).all()


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.sets(st.integers(20, 79), max_size=4), st.integers(1, 3), st.integers(2, 5))
def test_nearer_steps_learn_from_true_windows(absent, lags, horizon):
    steps = np.array([step for step in range(120) if step not in absent])
    frame = {"when": steps, "y": steps, "price": steps + 0.5}
    keys = {"time": "when", "lags": lags, "horizon": horizon, "known_ahead": ["price"]}
    dataset = one_dataset(frame, {"target": "y", **keys})
    parts = [*nearer_datasets(dataset), dataset]
    assert len(parts) == horizon
    for step, part in enumerate(parts, 1):
        np.testing.assert_array_equal(part.y, part.x[:, lags - 1] + step)
        np.testing.assert_array_equal(part.x[:, -1], part.y + 0.5)


@pytest.fixture(scope="module")
def sales():
    """Sales that the same day's heat and offer fix, and those of three more days."""
    random = np.random.default_rng(0)
    heat, offer = random.uniform(10, 30, 83), random.choice(["half price", "two for one", ""], 83)
    days = pd.bdate_range("2022-01-03", periods=84).delete(81)  # a holiday lies ahead
    frame = pl.DataFrame({"when": days.date.tolist(), "heat": heat, "offer": offer})
    y = 100 + 4 * heat + 30 * (offer == "half price")
    return frame.with_columns(y=pl.Series(y).scatter([80, 81, 82], None)), y[80:]


def test_inputs_known_ahead_are_used_at_the_targets_time(sales, linear):
    frame, truth = sales
    model = linear(frame, known_ahead=["heat", "offer"], predict="level", **KEYS)
    found = model.predict(frame)
    np.testing.assert_allclose(found["prediction"], truth)
    assert list(found["time"]) == list(frame["when"][80:])
    with pytest.warns(PredictionWarning, match="reach 1 of 3 steps"):
        assert model.predict(frame[:81]).equals(found[:1])
    with pytest.raises(InputError, match="needs 'heat', 'offer' ahead"):
        model.predict(frame[:80])


def test_inputs_past_the_last_target_are_not_ignored_in_silence(sales, linear):
    with pytest.warns(PredictionWarning, match="whose inputs are not used: 3; .*known_ahead"):
        linear(sales[0], **KEYS).predict(sales[0])


def test_onnx_gives_every_step(sales, linear):
    frame = sales[0]
    model = linear(frame, known_ahead=["heat", "offer"], **KEYS)
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    about = session.get_modelmeta().custom_metadata_map

    def cell(name):
        column, _, shift = name.removesuffix("]").partition("[t")
        return frame[column][79 + int(shift)]

    feed = {kind: [[*map(cell, json.loads(about[kind]))]] for kind in ("numbers", "categories")}
    nearer, last = session.run(["nearer", "prediction"], feed)
    np.testing.assert_allclose([*nearer[0], *last], model.predict(frame)["prediction"])


@pytest.fixture(scope="module")
def shops():
    parts = (
        pl.DataFrame({"shop": shop, "when": range(40), "y": size * WAVE[:40]})
        for size, shop in enumerate(["007", "010", "233"], 1)
    )
    return pl.concat(parts).sort("when")


def test_a_long_tables_model_finds_its_own_series(shops, linear):
    model = linear(shops, id="shop", names=["010"], **KEYS)
    alone = model.predict(shops.filter(shop="010").drop("shop"))
    assert model.predict(shops).equals(alone)
    assert model.predict(shops.cast({"shop": int})).equals(alone)
    with pytest.raises(InputError, match="no row whose 'shop' is '010'"):
        model.predict(shops.filter(shop="007"))


def test_all_the_series_of_a_long_table(shops, linear):
    models = [linear(shops, id="shop", names=[shop], **KEYS) for shop in ("007", "010", "233")]
    new = pl.concat(
        [
            shops.filter((pl.col("shop") != "010") | (pl.col("when") != 38)),
            shops[:1].with_columns(shop=pl.lit("new")),
        ]
    )
    found = forecast_all(models, new, Spelling())
    assert found.frame.columns == ["shop", "step", "time", "prediction"]
    assert list(found.frame["shop"]) == ["007"] * 3 + ["233"] * 3
    np.testing.assert_allclose(found.frame["prediction"], np.r_[WAVE[40:43], 3 * WAVE[40:43]])
    assert "no model of: 1, as 'new'" in found.notes[0]
    assert found.notes[1].startswith("'010' is left out")


def test_a_model_without_nearer_steps_reads_older_observations(linear):
    whole = linear({"y": WAVE[:60]}, lags=2, horizon=3)
    model = Model(whole.schema, whole.encoder, whole.network)
    np.testing.assert_allclose(model.predict({"y": WAVE[:50]})["prediction"], WAVE[50:53])
    assert list(model.predict({"y": WAVE[:3]})["step"]) == [2, 3]
