"""Every LaTeX table compiles in the `article` class, with the packages it names, and fits."""

import re
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spgrow.report.tables.latex import to_latex
from spgrow.report.tables.sheet import Estimate, Sheet

needs_tex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on PATH")


def compiled(tables, folder):
    """The log. Each table is in a float unless it says that it cannot be."""
    packages = {re.match(r"% Needs (\\usepackage\{.*?\})", table)[1] for table in tables}
    body = [
        table if "longtable" in table else f"\\begin{{table}}\\caption{{A}}\n{table}\\end{{table}}"
        for table in tables
    ]
    parts = [r"\documentclass{article}", *packages, r"\begin{document}", "\\clearpage\n".join(body)]
    (folder / "paper.tex").write_text("\n".join([*parts, r"\end{document}"]), encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    for _ in range(2):  # a longtable settles its widths in the second pass
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout
    return done.stdout


def scores(datasets, models):
    cell = Estimate(12345.678, 1234.5, True)
    return Sheet(
        "t", "", ["dataset", *models], [[name, *[cell] * len(models)] for name in datasets]
    )


@needs_tex
def test_the_tables_of_reports_and_the_widest_that_names_allow_fit_the_page(published, tmp_path):
    folders = [published(kind).folder for kind in ("grown", "classes", "nine", "hostile")]
    tables = [p.read_text(encoding="utf-8") for f in folders for p in f.glob("tables/*.tex")]
    letters = [chr(code) * 90 for code in range(33, 127)]
    sheets = [scores(letters, ["W" * 80, "m m" * 30]), scores(["a"], letters[::3])]
    sheets += [scores(["M" * 14] * rows, [*"abcdefgh"]) for rows in (9, 13, 14)]
    sheets += [Sheet("t", "", [*"abcd"], [[name[:n]] * 4]) for name in letters for n in (11, 23)]
    sheets += [Sheet("t", "", [*"abcdef"], [["m" * 40] * 6], keys) for keys in (2, 3, 4)]
    log = compiled([*tables, *map(to_latex, sheets)], tmp_path)
    assert "Overfull" not in log
    assert "too large" not in log


@needs_tex
def test_that_check_finds_a_table_that_overflows(tmp_path):
    table = to_latex(scores(["a"], ["sp"])).replace("dataset", "m" * 60)
    assert "Overfull" in compiled([table], tmp_path)


@given(st.integers(1, 30), st.integers(1, 60))
def test_every_column_is_in_one_block_beside_the_rows_names(models, rows):
    written = to_latex(
        scores([f"d{at}" for at in range(rows)], [f"x{at}y" for at in range(models)])
    )
    assert re.findall(r"x\d+y", written) == [f"x{at}y" for at in range(models)]
    assert written.count("\nd0 & ") == written.count(r"\toprule")
