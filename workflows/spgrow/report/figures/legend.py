"""How each model and baseline is drawn, alike in every figure."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import cycle

from spgrow.colours import colours
from spgrow.comparison.evidence import Finding
from spgrow.comparison.pool import Pool
from spgrow.report.figures.figure import GREY, Key

_DASHES = ((2, 3), (6, 3), (9, 3, 2, 3), (14, 4), (2, 2, 2, 7))
_MOST_BANDS = 3


@dataclass(frozen=True)
class Legend:
    by_name: dict[str, Key]
    featured: list[str]

    @classmethod
    def of(cls, every: Sequence[Pool], finding: Finding) -> "Legend":
        """Among many models, the reference and the one that the verdict names are featured."""
        coloured = colours([label for pool in every for label in pool.labels])
        baselines = dict.fromkeys(name for pool in every for name in pool.baselines)
        keys = [Key(label, colour) for label, colour in coloured.items()]
        keys += [Key(name, GREY, dash) for name, dash in zip(baselines, cycle(_DASHES))]
        featured = list(coloured)
        if len(featured) > _MOST_BANDS:
            named = finding.headline.model if finding.headline else finding.leader
            featured = [label for label in featured if label in (named, finding.reference)]
        return cls({key.name: key for key in keys}, featured)

    def keys(self, names: Iterable[str]) -> list[Key]:
        wanted = set(names)
        return [key for key in self.by_name.values() if key.name in wanted]
