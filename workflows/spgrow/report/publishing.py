"""From stored results to verdict.json, and then to the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from spgrow.atomic import replacing
from spgrow.comparison.evidence import Verdict
from spgrow.comparison.pool import Pool, pools
from spgrow.comparison.verdict import weigh
from spgrow.report.contents import contents
from spgrow.report.leftovers import leftovers
from spgrow.results.frames import Frames


@dataclass(frozen=True)
class Judged:
    pools: Sequence[Pool]
    verdict: Verdict


def judge(results: Sequence[Frames], folder: Path) -> Judged:
    """Write verdict.json. This draws nothing, so the verdict can be shown at once."""
    every = pools(results)
    verdict = weigh(every)
    _write(folder / "verdict.json", verdict.model_dump_json(indent=1).encode())
    return Judged(every, verdict)


def write_report(judged: Judged, folder: Path) -> None:
    """Write report.html, figures/ and tables/ anew, and remove what an earlier report left."""
    files = contents(judged.pools, judged.verdict, folder)
    for path in leftovers(folder, files):
        path.unlink()
    for name, content in files.items():
        _write(folder / name, content)


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)
