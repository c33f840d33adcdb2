"""The widths that a network passes through as it grows."""

from collections.abc import Callable

# Each schedule gives the next width from the present one, which starts at 0.
SCHEDULES: dict[str, Callable[[int], int]] = {
    "one": lambda width: width + 1,
    "block": lambda width: width + 4,
    "double": lambda width: max(1, 2 * width),
}


def widths(schedule: str | tuple[int, ...], cap: int) -> list[int]:
    """The width after each stage. A stage that would pass `cap` stops at it."""
    if not isinstance(schedule, str):
        return sorted({min(width, cap) for width in schedule})
    found = [0]
    while found[-1] < cap:
        found.append(min(SCHEDULES[schedule](found[-1]), cap))
    return found[1:]
