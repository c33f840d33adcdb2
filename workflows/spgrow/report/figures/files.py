"""A figure as SVG, PNG and PDF."""

from typing import Any

import vl_convert

from spgrow.comparison.wording import printable
from spgrow.report.figures.figure import Figure

SUFFIXES = ("png", "svg", "pdf")

_PNG_SCALE = 1.6


def render(figure: Figure) -> dict[str, bytes]:
    """By suffix. It is laid out once. The PDF embeds its fonts as TrueType, as publishers ask."""
    svg = vl_convert.vegalite_to_svg(_printable(figure.spec()), allowed_base_urls=[])
    return {
        "png": vl_convert.svg_to_png(svg, scale=_PNG_SCALE),
        "svg": svg.encode(),
        "pdf": vl_convert.svg_to_pdf(svg),
    }


def _printable(part: Any) -> Any:
    """XML has no way to write a control character."""
    if isinstance(part, dict):
        return {key: _printable(value) for key, value in part.items()}
    if isinstance(part, list):
        return list(map(_printable, part))
    return printable(part) if isinstance(part, str) else part
