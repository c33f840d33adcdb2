"""Study files: their keys, their search spaces, and how they are read."""

from spgrow.spec.reading import for_task, from_keys, of_table, read, study_or_table
from spgrow.spec.space import Choice, Range
from spgrow.spec.study import Study

__all__ = [
    "Choice",
    "Range",
    "Study",
    "for_task",
    "from_keys",
    "of_table",
    "read",
    "study_or_table",
]
