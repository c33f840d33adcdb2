"""Prints constraints: each dependency at the lowest version that pyproject.toml admits.

Torch stays as in constraints.txt: any other version may bring gigabytes of CUDA.
"""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]

project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for requirement in [*project["dependencies"], *extras["onnx"], *extras["postgres"]]:
    bound = re.match(r"([\w-]+).*?>=([\d.]+)", requirement)
    if bound and bound[1] != "torch":
        print(f"{bound[1]}=={bound[2]}")
print(*re.findall(r"(?m)^torch==.*", (ROOT / "constraints.txt").read_text()))
