import csv
import io
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from spgrow.comparison.formats import Table, to_csv, to_latex, to_markdown

from spgrow.comparison.wording import number, printable

NAMES = st.text(st.sampled_from("\\`*_[]()<>|&$~^#%{}=+-@!;,\"' \t\r\nax€я"), min_size=1)


def table(name):
    return Table("t", "", [name, "error"], [[name, -0.123456789]])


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
    cell = to_latex(table(name)).splitlines()[4].removesuffix(r" & -0.123 \\")
    escapes = r"\\text(backslash|asciitilde|asciicircum|asciigrave|less|greater|bar)\{\}"
    rest = re.sub(escapes + r"|\\[&%$#_{}]|\{[\[\]*]\}", "", cell)
    assert not set(rest) & set("\\&%$#_{}~^<>|[]*")


@pytest.mark.parametrize(
    ("value", "text"),
    [(3, "3"), (0.5, "0.500"), (99.96, "100"), (1428, "1,428"), (1.2e-7, "1.20e-07"), (None, "-")],
)
def test_numbers_have_three_digits(value, text):
    assert number(value) == text
