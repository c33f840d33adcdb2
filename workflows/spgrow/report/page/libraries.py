"""Vega, Vega-Lite and Vega-Embed as one script, from the copies inside vl-convert."""

from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import platformdirs
import vl_convert

from spgrow.atomic import replacing


def vega_script() -> str:
    """Bundling takes over a second, so the result is kept in the user's cache."""
    name = f"vega-of-vl-convert-{version('vl-convert-python')}.js"
    kept = Path(platformdirs.user_cache_dir("spgrow")) / name
    if kept.is_file():
        return kept.read_text(encoding="utf-8")
    script = vl_convert.javascript_bundle()  # type: ignore[call-arg]
    with suppress(OSError), replacing(kept) as draft:  # a read-only home costs only time
        draft.write_text(script, encoding="utf-8")
    return script
