"""A figure as SVG, PNG and PDF."""

import vl_convert

from spgrow.report.figures.figure import Figure

SUFFIXES = ("png", "svg", "pdf")

_PNG_SCALE = 1.6


def render(figure: Figure) -> dict[str, bytes]:
    """By suffix. It is laid out once. The PDF embeds its fonts as TrueType, as publishers ask."""
    svg = vl_convert.vegalite_to_svg(figure.spec(), allowed_base_urls=[])
    return {
        "png": vl_convert.svg_to_png(svg, scale=_PNG_SCALE),
        "svg": svg.encode(),
        "pdf": vl_convert.svg_to_pdf(svg),
    }
