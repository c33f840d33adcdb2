"""Time zones: a name for the offsets that a table writes, or for the clock changes in it."""

from collections.abc import Iterator
from zoneinfo import available_timezones

import numpy as np
import polars as pl

from spgrow.data.dataset import Floats
from spgrow.data.tables.dates import Moments

MILLISECONDS = 86_400_000  # in a day

# One zone for each of the usual rules of summer time.
_SEASONAL = (
    *("Europe/Berlin", "Europe/London", "Europe/Athens", "America/New_York", "America/Chicago"),
    *("America/Denver", "America/Los_Angeles", "Australia/Sydney", "Pacific/Auckland"),
    *("America/Santiago", "Asia/Jerusalem", "Africa/Cairo", "America/Sao_Paulo"),
)


def has_hours(days: Floats) -> bool:
    """Whether the time of day varies."""
    time_of_day = _ticks(days[~np.isnan(days)]) % MILLISECONDS
    return bool((time_of_day != time_of_day[:1]).any())


def as_moments(days: Floats) -> pl.Series:
    """(rows,) Datetime without a zone, null for NaN."""
    return pl.Series(_ticks(days), nan_to_null=True).cast(pl.Int64).cast(pl.Datetime("ms"))


def to_local(universal: Floats, zone: str) -> Floats:
    moments = as_moments(universal).dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    return _days(moments.dt.replace_time_zone(None))


def to_universal(local: Floats, zone: str, is_second: pl.Series | None = None) -> Floats:
    """NaN for a time that the clocks skipped. `is_second` marks the repeat of a double hour."""
    which = pl.lit("earliest")
    if is_second is not None:
        which = pl.when(is_second).then(pl.lit("latest")).otherwise(which)
    zoned = pl.lit(as_moments(local)).dt.replace_time_zone(
        zone, ambiguous=which, non_existent="null"
    )
    return _days(pl.select(zoned).to_series())


def named(moments: Moments, usual: str | None = None) -> str:
    """A zone with the offsets of these moments. Frames often turn the `usual` one into UTC."""
    assert moments.universal is not None
    known = np.flatnonzero(~np.isnan(moments.local))
    known = known[np.argsort(moments.universal[known])]
    local, universal = moments.local[known], moments.universal[known]
    offsets = np.round((local - universal) * 1440)  # minutes
    if not offsets.any():
        return usual or moments.zone or "UTC"
    if moments.zone:
        return moments.zone
    changes = np.flatnonzero(np.diff(offsets))
    probes = np.r_[0, changes, changes + 1, -1]
    for zone in _candidates(usual, None if len(changes) else offsets[0] / 60):
        if (_ticks(to_local(universal[probes], zone)) == _ticks(local[probes])).all():
            return zone
    return "UTC"


def unfolded(local: Floats, usual: str | None = None) -> tuple[str, Floats] | None:
    """The zone whose clock changes explain a doubled or a skipped hour, and the times in UTC.

    local: (rows,) in the order of the table, which alone tells the two equal hours apart.
    """
    ticks = _ticks(local)
    ordered = np.sort(ticks)
    spacings = np.diff(ordered)
    step = np.median(spacings[spacings > 0]) if spacings.any() else 0
    doubled = ordered[:-1][spacings == 0]
    skipped = ordered[:-1][spacings == step + MILLISECONDS / 24] + step
    suspects = np.r_[doubled, skipped] / MILLISECONDS
    zones = [usual] if usual else []
    zones += [zone for zone in _SEASONAL if len(suspects) and _changes_at(suspects, zone)]
    cells, is_oldest_first = pl.Series(ticks), local[0] <= local[-1]
    for zone in zones:
        is_second = ~(cells.is_first_distinct() if is_oldest_first else cells.is_last_distinct())
        universal = to_universal(local, zone, is_second)
        after = np.diff(np.sort(_ticks(universal)))
        mended = np.count_nonzero(spacings != step) - np.count_nonzero(after != step)
        is_possible = not np.isnan(universal).any() and after.all()
        if is_possible and (mended > 0 or (mended == 0 and zone == usual)):
            return zone, universal
    return None


def _changes_at(local: Floats, zone: str) -> bool:
    """Whether the zone's clocks skipped any of these times, or showed it twice."""
    second = to_universal(local, zone, pl.Series(np.ones(len(local), bool)))
    return bool((to_universal(local, zone) != second).any())


def _candidates(usual: str | None, hours: float | None) -> Iterator[str]:
    if usual:
        yield usual
    if hours is not None and hours % 1 == 0 and -12 <= hours <= 14:
        yield f"Etc/GMT{-int(hours):+}"  # these names have the sign reversed
    yield from (*_SEASONAL, "Asia/Kolkata")
    yield from sorted(zone for zone in available_timezones() if "/" in zone)


def _ticks(days: Floats) -> Floats:
    return np.round(days * MILLISECONDS)


def _days(moments: pl.Series) -> Floats:
    return np.asarray(moments.dt.epoch("ms").to_numpy() / MILLISECONDS)
