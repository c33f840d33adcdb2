"""The built-in suites. A new one is a function that lists its entries, and a line in `SUITES`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from spgrow.data.suites import packaged, published, synthetic
from spgrow.data.suites.archives import archived
from spgrow.data.suites.entry import Entry
from spgrow.errors import InputError
from spgrow.names import suggest


@dataclass(frozen=True)
class Suite:
    summary: str
    entries: Callable[[], list[Entry]]


def _starter() -> list[Entry]:
    return [
        packaged.currency("USD", 2016, 2017),
        packaged.SUNSPOTS,
        packaged.DIABETES,
        synthetic.FRIEDMAN,
        synthetic.MACKEY_GLASS,
        packaged.EL_NINO,
        packaged.CO2,
        packaged.SCHOOLS,
    ]


def _paper() -> list[Entry]:
    # The paper's target errors as shares of its naive errors, whose units it does not give.
    return [packaged.currency("USD", 2016, 2017, target_ratio=0.698), published.bonds(0.514)]


SUITES = {
    "starter": Suite("Small series and tables that need no download", _starter),
    "paper": Suite("The paper's two series: USD/EUR and a bond yield", _paper),
    "regression": Suite("Real tables with a number to predict", partial(archived, "regression")),
    "regression-dev": Suite(
        "Other such tables, for choosing settings", partial(archived, "regression-dev")
    ),
    "classification": Suite(
        "Real tables with a class to predict", partial(archived, "classification")
    ),
    "classification-dev": Suite(
        "Other such tables, for choosing settings", partial(archived, "classification-dev")
    ),
    "uci": Suite("The usual regression tables, on their standard splits", published.uci),
    "fx": Suite("The ECB's daily exchange rates", packaged.fx),
    "m3-monthly": Suite("The M3 competition's monthly series", packaged.m3_monthly),
    "tourism-monthly": Suite("The tourism competition's monthly series", packaged.tourism_monthly),
    "synthetic": Suite("Problems whose answer is known", synthetic.synthetic),
}


def entries(suite: str) -> list[Entry]:
    if suite not in SUITES:
        raise InputError(f"There is no suite {suite!r}. {suggest(suite, SUITES)}")
    return SUITES[suite].entries()
