"""The logged models, as someone who loads one meets them."""

import json
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
import pytest
import yaml
from mlflow.models import Model
from packaging.requirements import Requirement

import spgrow
from spgrow.tracking.destination import local_uri
from spgrow.tracking.model_files import WEIGHTS, model_files, spgrow_requirement

DOCS = Path(__file__).parents[2] / "docs" / "mlflow.md"
SUMMARIES = {"grown": ("a_b", "sp"), "deep": ("a_b", "sp"), "classes": ("labels", "relu")}


def python_in(text):
    return re.search(r"(?s)```py(?:thon)?\n(.*?)```", text)[1]


def saved(out, name):
    dataset, model = SUMMARIES[name]
    return out / name / "models" / dataset / f"{model}.safetensors"


@pytest.fixture
def unpacked(out, tmp_path):
    for name, data in model_files(saved(out, "grown").read_bytes(), "run", "m-1").items():
        (tmp_path / "ours" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "ours" / name).write_bytes(data)
    return tmp_path / "ours"


def test_each_summarys_snippet_runs_in_a_new_process(out, summaries_in, tmp_path):
    code = "import json\nfound = []\n"
    for name, key in SUMMARIES.items():
        code += python_in(summaries_in(local_uri(out), name)[key].data.tags["mlflow.note.content"])
        code += "found.append([model.input_example.to_dict('list'),"
        code += " model.predict(model.input_example).to_dict('list'),"
        code += " model.metadata.get_output_schema().input_names()])\n"
    code += "print(json.dumps(found))"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout.splitlines()[-1])
    for name, (example, predicted, outputs) in zip(SUMMARIES, found, strict=True):
        expected = spgrow.Model.load(saved(out, name)).predict(pd.DataFrame(example)).drop("row")
        assert predicted == expected.to_dict(as_series=False)
        assert outputs == expected.columns
    assert not list(tmp_path.iterdir())


def test_the_docs_snippet_runs_in_a_new_process(out, summaries_in, tmp_path):
    run_id = summaries_in(local_uri(out), "classes")[SUMMARIES["classes"]].info.run_id
    code = python_in(DOCS.read_text(encoding="utf-8")).replace("RUN_ID", run_id)
    (tmp_path / "runs").symlink_to(out)
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.split()[:3] == ["prediction", "p_no", "p_yes"]


def test_the_signature_lets_through_rows_that_mean_the_same(out, unpacked):
    model = mlflow.pyfunc.load_model(str(unpacked))
    assert model.metadata.get_input_schema().input_names() == ["a", "b", "code"]
    as_trained = pd.DataFrame({"a": [1.0, 0.0], "b": [1.0, 1.0], "code": ["00417", "00023"]})
    as_pandas_reads_them = pd.DataFrame({"code": [417, 23], "a": [1, 0], "b": [1, 1]}, [7, 3])
    expected = spgrow.Model.load(saved(out, "grown")).predict(as_trained)["prediction"]
    assert model.predict(as_pandas_reads_them)["prediction"].to_dict() == {
        7: expected[0],
        3: expected[1],
    }


@pytest.mark.filterwarnings("ignore:Operation with range is deprecated")  # in MLflow
def test_the_folder_is_what_mlflow_would_save(unpacked, tmp_path):
    ours, theirs = Model.load(unpacked), tmp_path / "theirs"
    mlflow.pyfunc.save_model(
        theirs,
        "spgrow.model.pyfunc",
        unpacked / WEIGHTS,
        signature=ours.signature,
        input_example=ours.load_input_example(str(unpacked)),
        pip_requirements=str(unpacked / "requirements.txt"),
    )
    names = [{str(p.relative_to(root)) for p in root.rglob("*")} for root in (unpacked, theirs)]
    assert names[0] == names[1]
    for name in ("input_example.json", "serving_input_example.json"):
        assert json.loads((unpacked / name).read_text()) == json.loads((theirs / name).read_text())
    one, other = (yaml.safe_load((root / "MLmodel").read_text()) for root in (unpacked, theirs))
    for key in ("signature", "saved_input_example_info", "mlflow_version"):
        assert one[key] == other[key]
    assert one["flavors"]["python_function"].items() <= other["flavors"]["python_function"].items()


def test_the_requirements_are_what_is_installed(unpacked):
    listed = [
        Requirement(line) for line in (unpacked / "requirements.txt").read_text().splitlines()
    ]
    assert {"spgrow", "mlflow", "numpy", "polars"} <= {each.name for each in listed}
    assert all(version(each.name) in each.specifier for each in listed)


@pytest.mark.parametrize(
    ("origin", "requirement"),
    [
        (None, "spgrow==0.2.0"),
        ({"url": "file:///src/spgrow", "dir_info": {}}, "spgrow @ file:///src/spgrow"),
        (
            {"url": "https://example.org/s.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "spgrow @ git+https://example.org/s.git@abc",
        ),
    ],
)
def test_spgrow_is_required_from_where_it_came(origin, requirement):
    assert spgrow_requirement("0.2.0", origin and json.dumps(origin)) == requirement
