"""Times in several columns, as a spreadsheet's numbers, and across a change of the clocks."""

import numpy as np
import pandas as pd
import pytest

from spgrow.errors import InputError

HOURS = pd.date_range("2024-01-30", periods=72, freq="h")
Y = np.arange(72.0)


@pytest.mark.parametrize(
    "columns",
    [
        {"date": HOURS.date, "hour": HOURS.strftime("%H:%M")},
        {"date": HOURS.strftime("%d/%m/%Y"), "hour": HOURS.strftime("%I:%M:%S %p")},
        {"date": HOURS.date, "hour": HOURS.time},
        {"date": HOURS.date, "hour": HOURS.hour},
        {"date": HOURS.date, "share": HOURS.hour / 24},
        {"date": HOURS.date, "hour": HOURS.hour, "minute": HOURS.minute},
        {"year": HOURS.year, "month": HOURS.month, "day": HOURS.day, "hour": HOURS.hour},
    ],
)
def test_a_time_in_several_columns(columns, load_one, from_frame):
    frame = pd.DataFrame({**columns, "y": Y}).sample(frac=1, random_state=0)
    whole = from_frame(pd.DataFrame({"when": HOURS, "y": Y}), target="y", time="when")
    assert (
        load_one(frame.to_csv(index=False), target="y", time=",".join(columns)).hash == whole.hash
    )
    assert from_frame(frame, target="y", time=list(columns)).hash == whole.hash


def test_years_and_months(from_frame):
    frame = {"year": 2001 + Y.astype(int) // 12, "month": Y.astype(int) % 12 + 1, "y": Y}
    assert from_frame(frame, target="y", time="year,month").schema.series.season == 12


def test_an_hour_that_is_none(from_frame):
    frame = pd.DataFrame({"date": HOURS.date, "hour": HOURS.hour * 100, "y": Y})
    with pytest.raises(InputError, match="row 2, column 'hour': '100' is not a time from 0 to 24"):
        from_frame(frame, target="y", time="date,hour")


def test_a_spreadsheets_numbers_for_dates(from_frame):
    dataset = from_frame({"Date": 44_000 + np.arange(72), "y": Y}, target="y", time="date")
    assert (dataset.schema.series.clock.kind, dataset.schema.series.season) == ("date", 7)
    assert "a spreadsheet's numbers for dates" in dataset.notes[0]
    steps = from_frame({"frame": 44_000 + np.arange(72), "y": Y}, target="y", time="frame")
    assert steps.schema.series.clock.kind == "number"


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("frequency", ["h", "30min"])
@pytest.mark.parametrize(
    ("zone", "start"),
    [
        ("Europe/Madrid", "2021-10-30"),
        ("Europe/Lisbon", "2021-03-27"),
        ("America/Detroit", "2021-11-06"),
        ("Australia/Hobart", "2021-04-03"),
    ],
)
def test_local_times_across_a_clock_change(zone, start, frequency, order, from_frame):
    local = pd.date_range(start, periods=72, freq=frequency, tz=zone).tz_localize(None)
    frame = pd.DataFrame({"when": local, "y": Y})[::order]
    assert list(from_frame(frame, target="y", time="when", lags=2).y) == list(Y[2:])


def test_an_hour_repeated_on_any_other_day_is_refused(from_frame):
    frame = pd.DataFrame({"when": HOURS.insert(2, HOURS[2])[:72], "y": Y})
    with pytest.raises(InputError, match="is repeated from row 3"):
        from_frame(frame, target="y", time="when")
