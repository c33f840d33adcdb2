"""Long names, shortened for an axis so that they can still be told apart."""

from collections import defaultdict
from collections.abc import Iterable

from spgrow.comparison.wording import printable

_LEAD = 3  # letters that are kept before the first one that differs


def short_labels(names: Iterable[str], most: int) -> dict[str, str]:
    """A distinct label for each name, of at most `most` letters and perhaps a number."""
    alike = defaultdict(list)
    for name in dict.fromkeys(names):
        alike[_ends(printable(name), most)].append(name)
    labels: dict[str, str] = {}
    taken: set[str] = set()
    for label, group in alike.items():
        shared = _shared_start(min(group), max(group))
        for name in group:
            own = label if len(group) == 1 else _around(printable(name), shared, most)
            unique, repeats = own, 1
            while unique in taken:
                repeats += 1
                unique = f"{own} ({repeats})"
            taken.add(unique)
            labels[name] = unique
    return labels


def _shared_start(first: str, last: str) -> int:
    """In letters. What the first and last of some sorted names share, all of them do."""
    differing = (at for at, pair in enumerate(zip(first, last, strict=False)) if pair[0] != pair[1])
    return next(differing, len(first))


def _ends(name: str, most: int) -> str:
    if len(name) <= most:
        return name
    return f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def _around(name: str, differs_at: int, most: int) -> str:
    """The start of `name`, and the part where it departs from the names that look like it."""
    head = most // 3
    start = differs_at - _LEAD
    if len(name) <= most or start <= head:
        return _ends(name, most)
    rest = name[start:]
    room = most - head - 1
    return f"{name[:head]}…{rest if len(rest) <= room else rest[: room - 1] + '…'}"
