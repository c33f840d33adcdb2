"""Python's collector of garbage, set for a process that is ours alone."""

import gc

_ALLOCATIONS = 100_000  # between collections; Python's own 700 takes a fifth of a large import


def collect_seldom() -> None:
    gc.set_threshold(_ALLOCATIONS)
