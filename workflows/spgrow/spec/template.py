"""A new study file, explained by the same texts that define its keys."""

import json
import textwrap
from collections.abc import Mapping
from typing import Any

import tomli_w

from spgrow.learners.networks import NetworkLearner
from spgrow.spec.models import STUDY_WIDE
from spgrow.spec.study import Plan


def template(name: str, data: Mapping[str, Any], learner: NetworkLearner) -> str:
    defaults = learner.defaults("generalise", {})
    lines = ["# Only [[data]] is required. A key behind a # shows its default.", ""]
    lines.append(tomli_w.dumps({"name": name}))
    for key, field in Plan.model_fields.items():
        lines += [] if key == "name" else _explained(key, field.default, str(field.description))
    for key in STUDY_WIDE:
        lines += _explained(key, defaults[key], learner.declared[key].metadata["help"])
    lines += ["[[data]]", tomli_w.dumps(data)]
    lines += ["# A value fixes a setting, a list chooses, and a table is a range.", "[search]", ""]
    for key, setting in learner.declared.items():
        if key not in ("neuron", *STUDY_WIDE):
            lines += _explained(key, defaults[key], setting.metadata["help"])
    lines += ["# A variant: any of those settings, for one model alone.", "# [model.sharp]"]
    return "\n".join([*lines, '# neuron = "sp"', "# k = 20", ""])


def _explained(key: str, default: Any, text: str) -> list[str]:
    if default is None:
        return [*_comment(f"{key} (not set): {text}"), ""]
    return [*_comment(text), f"# {key} = {_inline(default)}", ""]


def _comment(text: str) -> list[str]:
    return textwrap.wrap(text, 100, initial_indent="## ", subsequent_indent="## ")


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{key} = {_inline(item)}' for key, item in value.items())} }}"
    return json.dumps(value)
