"""Figures as words."""

from collections.abc import Iterable

from spgrow.comparison.evidence import Bounds, Comparison, Reach
from spgrow.comparison.pool import TUNED

_COST_WORDS = {"seconds": "training time"}


def number(value: float | None) -> str:
    """Three significant digits; whole numbers in full."""
    if value is None:
        return "-"
    if 100 <= abs(value) < 1e9 or (value % 1 == 0 and abs(value) < 100):
        return f"{value:,.0f}"
    return f"{value:#.3g}".rstrip(".")


def printable(text: str) -> str:
    """`text` on one line, without control characters: a terminal would obey them."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def count(amount: int, noun: str, plural: str = "") -> str:
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


def listed(words: Iterable[str], last: str = "and") -> str:
    *rest, final = words
    return f"{', '.join(rest)} {last} {final}" if rest else final


def bounded(value: Bounds | None) -> str:
    if value is None:
        return "-"
    if value.at_most is None:
        return f"{number(value.at_least)} or more" if value.at_least else "unknown"
    if not value.at_least:
        return f"{number(value.at_most)} or less"
    if value.at_least == value.at_most:
        return number(value.at_least)
    return f"{number(value.at_least)} to {number(value.at_most)}"


def ratio(value: float) -> str:
    """As `number`, with the digits that it takes to tell `value` from 1."""
    if value == 1 or not 0.999 < value < 1.01:
        return number(value)
    decimals = 3
    while round(value, decimals) == 1:
        decimals += 1
    return f"{value:.{decimals}f}"


def interval(low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return "-"
    return "too wide to tell" if says_nothing(low, high) else f"{ratio(low)} to {ratio(high)}"


def says_nothing(low: float, high: float) -> bool:
    """Whether an interval holds 1 and spans more than a thousandfold, as two splits' may."""
    return low <= 1 <= high and high > 1000 * low


def at(cost: str) -> str:
    """Such as "at equal parameters"."""
    return "as tuned" if cost == TUNED else f"at equal {_COST_WORDS.get(cost, cost)}"


def outcome(each: Comparison) -> str:
    """What a table says under "better"."""
    if each.better:
        return each.better
    return f"equal within {each.equal_within}%" if each.equal_within else "inconclusive"


def times(reach: Reach) -> str:
    """Such as "3.10 times the parameters (95% interval 2.50 to 4)"."""
    least, most = reach.ratio.at_least, reach.ratio.at_most
    if not least and most is None:
        return f"an unknown multiple of the {reach.cost}"
    if most is None:
        multiple = f"at least {number(least)} times the"
    elif not least:
        multiple = f"at most {number(most)} times the"
    elif least == most == 1:
        multiple = "the same number of"
    else:
        multiple = f"{bounded(reach.ratio)} times the"
    if reach.interval in (None, reach.ratio):
        return f"{multiple} {reach.cost}"
    return f"{multiple} {reach.cost} (95% interval {bounded(reach.interval)})"
