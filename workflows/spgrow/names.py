"""What is derived from names: seeds, file names, and guesses at a misspelt one."""

import difflib
import hashlib
import json
import re
from collections.abc import Iterable
from pathlib import Path

_PLAIN = re.compile(r"[a-z0-9][a-z0-9_-]{0,79}")
_WINDOWS_DEVICES = re.compile(r"con|prn|aux|nul|(com|lpt)\d")


def seed_for(*parts: str | int) -> int:
    """A 32-bit seed that depends on `parts` alone, never on the order of the work."""
    return int.from_bytes(hashlib.sha256(json.dumps(parts).encode()).digest()[:4], "big")


def file_name(text: str) -> str:
    """`text` as a file name that is safe everywhere, and unique where letter case is ignored."""
    if _PLAIN.fullmatch(text) and not _WINDOWS_DEVICES.fullmatch(text):
        return text
    readable = re.sub(r"\W+", "-", text).strip("-")[:48] or "name"
    return f"{readable}-{seed_for(text):08x}"


def table_name(path: Path) -> str:
    """What a table's dataset, and a study of it alone, are called by default."""
    return Path(path.name.removesuffix(".gz")).stem


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of the `known` names, or lists a few of them."""
    names = list(known)
    if nearest := difflib.get_close_matches(name, names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Known: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."
