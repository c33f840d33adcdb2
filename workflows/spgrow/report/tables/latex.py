"""A table in LaTeX that fits the page of the `article` class, at a size that can be read.

Nothing is scaled down. Headings and long text are wrapped, and columns that still do not fit go
on in a further block below, which repeats the rows' names.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from spgrow.report.tables.sheet import Cell, Sheet, is_best, text

# Lengths are in points, for Computer Modern at 8 pt, which is wider than most journals' fonts.
_PAGE_WIDTH = 345.0
_PAGE_LINES = 50
_GAP = 8.0  # between two columns
_WIDEST_NAME, _WIDEST_NAMES = 130.0, 210.0  # of the columns that name a row: one, and all
_WIDEST_TEXT = 100.0
_WIDEST_HEADING = 60.0  # a longer word is broken, unless its column is wider anyway
_BOLD = 1.16
_WIDTHS = (
    dict.fromkeys('0123456789acegsz/*$"', 4.3)
    | dict.fromkeys("dhknoquvxy", 4.8)
    | dict.fromkeys("bp", 5.0)
    | dict.fromkeys(" fijlrt.,:;!'()[]-", 3.4)
    | dict.fromkeys("ABCDEFGHIJKLNOPQRSTUVXYZw±+=<>&_", 6.7)
)
_WIDEST_LETTER = 8.8

_ESCAPES = str.maketrans(
    {mark: "\\" + mark for mark in "&%$#_{}"}
    | {mark: "{" + mark + "}" for mark in "[]*"}  # after a row's end they would be its options
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "±": r"$\pm$",
    }
)


@dataclass(frozen=True)
class _Column:
    layout: str
    width: float
    heading: list[str]  # its lines
    cells: list[str]
    lines: list[int]  # that each cell takes


def to_latex(sheet: Sheet) -> str:
    columns = [_column(sheet, at) for at in range(len(sheet.columns))]
    names = columns[: sheet.keys]
    blocks = [names + block for block in _blocks(columns[sheet.keys :], _width(names))]
    long = sum(map(_height, blocks)) > _PAGE_LINES
    if long:
        needs = "{array,booktabs,longtable}. It runs over pages: use no float, and compile twice."
    else:
        needs = "{array,booktabs}. It can go in a table float."
    return (
        f"% Needs \\usepackage{needs}\n"
        f"% {_escaped(text(sheet.caption))}\n"
        "{\\fontsize{8}{9.5}\\selectfont\\setlength{\\tabcolsep}{4pt}\\centering\n"
        + "\\par\\medskip\n".join(_block(block, long) for block in blocks)
        + "\\par}\n"
    )


def _block(columns: Sequence[_Column], long: bool) -> str:
    kind = "longtable" if long else "tabular"
    layout = "".join(column.layout for column in columns)
    head = " & ".join(map(_heading, columns))
    rows = zip(*(column.cells for column in columns), strict=True)
    lines = [f"\\begin{{{kind}}}{{@{{}}{layout}@{{}}}}", "\\toprule", f"{head} \\\\", "\\midrule"]
    if long:
        lines.append("\\endhead")
    lines += [" & ".join(row) + " \\\\" for row in rows]
    return "\n".join([*lines, "\\bottomrule", f"\\end{{{kind}}}\n"])


def _heading(column: _Column) -> str:
    lines = [_escaped(line) for line in column.heading]
    if len(lines) == 1:
        return lines[0]
    side = "r" if column.layout == "r" else "l"
    return f"\\shortstack[{side}]{{" + "\\strut\\\\".join(lines) + "}"


def _column(sheet: Sheet, at: int) -> _Column:
    cells, texts = [row[at] for row in sheet.rows], [row[at] for row in sheet.texts]
    widths = [_measure(t) * (_BOLD if is_best(c) else 1) for c, t in zip(cells, texts, strict=True)]
    most = min(_WIDEST_NAME, _WIDEST_NAMES / sheet.keys) if at < sheet.keys else _WIDEST_TEXT
    wrapped = max(widths) > most
    heading = text(sheet.columns[at])
    longest_word = max(map(_measure, heading.split(" ")))
    width = max(min(max(widths), most), min(longest_word, _WIDEST_HEADING, most))
    if wrapped:
        layout = f">{{\\raggedright\\arraybackslash}}p{{{width:.0f}pt}}"
        written = [_breakable(shown, width) for shown in texts]
    else:
        layout = "r" if sheet.numeric[at] else "l"
        written = list(map(_cell, cells, texts))
    lines = [math.ceil(each / width) + 1 if each > width else 1 for each in widths]
    return _Column(layout, width, _wrap(heading, width), written, lines)


def _cell(cell: Cell, shown: str) -> str:
    return f"\\textbf{{{_escaped(shown)}}}" if is_best(cell) else _escaped(shown)


def _blocks(columns: Sequence[_Column], taken: float) -> list[list[_Column]]:
    """The fewest blocks that fit beside what is `taken`, as even in width as they can be."""

    def packed(room: float) -> list[list[_Column]]:
        blocks: list[list[_Column]] = [[]]
        for column in columns:
            if blocks[-1] and _width([*blocks[-1], column]) > room:
                blocks.append([])
            blocks[-1].append(column)
        return blocks

    room = _PAGE_WIDTH + _GAP - taken
    fewest = len(packed(room))
    while fewest > 1 and room > 0 and len(packed(room - _GAP)) == fewest:
        room -= _GAP
    return packed(room)


def _width(columns: Sequence[_Column]) -> float:
    return sum(column.width + _GAP for column in columns)


def _height(columns: Sequence[_Column]) -> int:
    """In lines. The rules and the space between blocks come to two."""
    body = sum(map(max, zip(*(column.lines for column in columns), strict=True)))
    return body + max(len(column.heading) for column in columns) + 2


@lru_cache(maxsize=4096)
def _measure(shown: str) -> float:
    """No less than the text's width."""
    return sum(_WIDTHS.get(letter, _WIDEST_LETTER) for letter in shown)


def _pieces(word: str, width: float) -> list[str]:
    """A word in pieces that each fit."""
    if _measure(word) <= width:
        return [word]
    pieces = [""]
    for letter in word:
        if pieces[-1] and _measure(pieces[-1] + letter) > width:
            pieces.append("")
        pieces[-1] += letter
    return pieces


def _wrap(shown: str, width: float) -> list[str]:
    lines: list[str] = []
    for word in shown.split(" "):
        if lines and _measure(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines += _pieces(word, width)
    return lines


def _breakable(shown: str, width: float) -> str:
    words = (map(_escaped, _pieces(word, width)) for word in shown.split(" "))
    return " ".join("\\allowbreak{}".join(pieces) for pieces in words)


def _escaped(shown: str) -> str:
    return re.sub("-(?=-)", "-{}", shown.translate(_ESCAPES))  # two hyphens would become a dash
