import csv
import io
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from spgrow.comparison.wording import printable
from spgrow.report.tables.formats import to_csv, to_markdown
from spgrow.report.tables.latex import to_latex
from spgrow.report.tables.sheet import Estimate, Sheet, text

NAMES = st.text(st.sampled_from("\\`*_[]()<>|&$~^#%{}=+-@!;,\"' \t\r\nax€я"), min_size=1)


def table(name):
    return Sheet("t", "", [name, "error"], [[name, -0.123456789]])


@given(NAMES)
@example("=1+1")
def test_a_spreadsheet_finds_no_formula_and_loses_no_digit(name):
    head, (cell, error) = csv.reader(io.StringIO(to_csv(table(name)).removeprefix("\ufeff")))
    assert head[0] == cell
    assert cell in (name, "'" + name)
    assert not cell.lstrip().startswith(tuple("=+-@"))
    assert float(error) == -0.123456789


@given(NAMES)
@example("<script>")
@example("![x](https://example.org/x.png)")
def test_a_markdown_parser_finds_only_the_text(name):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(to_markdown(table(name)))
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for cell in cells for child in cell} <= {"text"}
    name = printable(name).strip()
    texts = ["".join(child.content for child in cell) for cell in cells]
    assert texts == [name, "error", name, "-0.123"]


@given(NAMES)
@example(r"\input{/etc/passwd}")
def test_latex_finds_no_command_or_special_character(name):
    lines = to_latex(table(name)).splitlines()
    cell = lines[lines.index(r"\midrule") + 1].removesuffix(r" & -0.123 \\")
    escapes = r"\\text(backslash|asciitilde|asciicircum|asciigrave|less|greater|bar)\{\}"
    rest = re.sub(escapes + r"|\\allowbreak\{\}|-\{\}|\\[&%$#_{}]|\{[\[\]*]\}", "", cell)
    assert not set(rest) & set("\\&%$#_{}~^<>|[]*")


@pytest.mark.parametrize(
    ("value", "shown"),
    [(3, "3"), (0.5, "0.500"), (99.96, "100"), (1428, "1,428"), (1.2e-7, "1.20e-07"), (None, "-")],
)
def test_numbers_have_three_digits(value, shown):
    assert text(value) == shown


@pytest.mark.parametrize(
    ("mean", "error", "shown"),
    [
        (0.51649, 0.0042, "0.516 ± 0.004"),
        (4.15321, 0.00071, "4.1532 ± 0.0007"),
        (9460.4, 312.0, "9,460 ± 312"),
        (7.4e-6, 5.2e-7, "7.40e-06 ± 5e-07"),
        (0.5, None, "0.500"),
    ],
)
def test_a_mean_and_its_error_end_at_one_decimal_place(mean, error, shown):
    assert text(Estimate(mean, error, False)) == shown


def test_the_best_is_bold_and_its_error_has_a_column_in_a_spreadsheet():
    cells = [Estimate(0.25, 0.01, True), Estimate(0.5, 0.02, False)]
    sheet = Sheet("t", "", ["dataset", "sp", "relu"], [["a", *cells], ["b", None, cells[1]]])
    assert "| a | **0.250 ± 0.010** | 0.500 ± 0.020 |" in to_markdown(sheet)
    assert r"a & \textbf{0.250 $\pm$ 0.010} & 0.500 $\pm$ 0.020" in to_latex(sheet)
    assert list(csv.reader(io.StringIO(to_csv(sheet).removeprefix("\ufeff")))) == [
        ["dataset", "sp", "sp, standard error", "relu", "relu, standard error"],
        ["a", "0.25", "0.01", "0.5", "0.02"],
        ["b", "", "", "0.5", "0.02"],
    ]
