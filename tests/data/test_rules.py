"""With every rule off, a table is what it was to the studies that were stored without rules."""

import numpy as np
import pandas as pd
import pytest

from spgrow.data.encoding import Encoder
from spgrow.data.loading import load
from spgrow.data.rules import Rules
from spgrow.data.source import Source

ROWS = np.arange(60)
TABLE = {
    "user_id": ROWS // 3,
    "city": np.resize(["Graz", "graz", "NA", "", "EU"], 60),
    "code": np.resize(["007", "012", "350"], 60),
    "y": ROWS % 2,
}
WORKDAYS = {
    "when": pd.bdate_range("2020-01-01", periods=60),
    "y": np.where(ROWS == 30, np.nan, ROWS),
}
MONTHS = {"when": pd.date_range("2020-01-01", periods=60, freq="MS"), "y": ROWS}


@pytest.mark.parametrize(
    ("columns", "keys", "stored"),
    [
        (TABLE, {}, "cb619ac0ada905b3"),
        (WORKDAYS, {"time": "when"}, "2e4be4c5f8feec61"),
        (MONTHS, {"time": "when"}, "62270969dc48a294"),
    ],
)
def test_the_first_releases_hashes(columns, keys, stored, tmp_path):
    pd.DataFrame(columns).to_csv(tmp_path / "t.csv", index=False)
    sources = [Source(file="t.csv", target="y", **keys)]
    (then,), (now,) = (load(sources, tmp_path, {}, r).datasets for r in (Rules.off(), Rules()))
    assert then.hash[:16] == stored != now.hash[:16]
    assert np.isinf(Encoder.fit(then).ceiling).all()
