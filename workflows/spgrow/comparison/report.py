"""The files that a comparison leaves: verdict.json, report.html, figures/ and tables/."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import jinja2

from spgrow.atomic import replacing
from spgrow.comparison.evidence import Verdict
from spgrow.comparison.figures.gallery import Picture, pictures
from spgrow.comparison.formats import FORMATS, Table, text
from spgrow.comparison.pool import ERROR_WORDS, pools
from spgrow.comparison.reach import SLACK
from spgrow.comparison.tables import tables
from spgrow.comparison.verdict import weigh
from spgrow.results.tables import Results


def publish(results: Sequence[Results], folder: Path) -> Verdict:
    """Write every file anew, each of them whole or not at all."""
    every = pools(results)
    verdict = weigh(every)
    tabled, drawn = tables(every, verdict), pictures(every, verdict.overall)
    contents = {
        f"figures/{picture.name}.{suffix}": content
        for picture in drawn.values()
        for suffix, content in picture.files.items()
    }
    for table in tabled.values():
        for suffix, write in FORMATS.items():
            contents[f"tables/{table.name}.{suffix}"] = write(table).encode()
    contents["report.html"] = _page(results, verdict, tabled, drawn).encode()
    contents["verdict.json"] = verdict.model_dump_json(indent=1).encode()
    for name, content in contents.items():
        with replacing(folder / name) as draft:
            draft.write_bytes(content)
    return verdict


def _page(
    results: Sequence[Results],
    verdict: Verdict,
    tabled: dict[str, Table],
    drawn: dict[str, Picture],
) -> str:
    """One file that needs no other. Its policy lets only its own script run, and nothing load."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(text=text, base64=lambda data: base64.b64encode(data).decode())
    script = (files(__package__) / "page" / "tables.js").read_text(encoding="utf-8")
    return environment.get_template("report.html").render(
        studies=results,
        verdict=verdict,
        overall=verdict.overall,
        error=ERROR_WORDS[verdict.overall.error],
        slack=SLACK,
        tables=tabled,
        pictures=drawn,
        script=script,
        script_hash=hashlib.sha256(script.encode()).digest(),
    )
