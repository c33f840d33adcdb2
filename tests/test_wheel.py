"""The wheel, installed and used outside the checkout."""

import ast
import json
import os
import re
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_every_import_is_a_declared_dependency():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    required = [*project["dependencies"], *project["optional-dependencies"]["onnx"]]
    declared = {re.match(r"[\w-]+", each)[0].lower() for each in required}
    imported = set()
    for file in [*ROOT.glob("sp_core/**/*.py"), *ROOT.glob("workflows/**/*.py")]:
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported.add(getattr(node, "module", node.names[0].name).partition(".")[0])
    owners = packages_distributions()
    for module in imported - {"sp_core", "spgrow", *sys.stdlib_module_names}:
        assert declared & {name.lower().replace("_", "-") for name in owners[module]}, module


@pytest.mark.wheel
def test_the_installed_wheel_runs_a_ready_study_and_predicts(tmp_path):
    def run(*command):
        env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return subprocess.check_output(list(map(str, command)), cwd=tmp_path, env=env, text=True)

    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT)
    [wheel] = tmp_path.glob("*.whl")
    tops = {name.partition("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {top for top in tops if not top.endswith(".dist-info")} == {"sp_core", "spgrow"}

    # The dependencies are borrowed. That folder's own .pth files, which lead here, are not read.
    venv.create(tmp_path / "env", symlinks=True)
    python, command = tmp_path / "env/bin/python", tmp_path / "env/bin/spgrow"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wheel)
    [packages] = tmp_path.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert str(packages) in run(python, "-c", "import spgrow; print(spgrow.__file__)")

    run(command, "run", "quickstart", "--trials", 1, "--max-neurons", 2, "--track", "winners")
    assert json.loads(run(command, "status", "--json"))["runs_waiting"] == 0
    assert list(tmp_path.glob("runs/mlartifacts/**/report.html"))
    assert "sp" in (tmp_path / "runs/quickstart/report.html").read_text(encoding="utf-8")
    (tmp_path / "new.csv").write_text("x1,x2,x3,x4,x5\n0.1,0.2,0.3,0.4,0.5\n")
    printed = run(command, "predict", "runs/quickstart/models/friedman/sp.safetensors", "new.csv")
    assert 0 < float(printed.split(",")[-1]) < 30
