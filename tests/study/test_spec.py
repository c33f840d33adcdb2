import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spgrow import spec
from spgrow.errors import InputError
from spgrow.learners import learner_named
from spgrow.names import file_name
from spgrow.spec.reading import ready_studies
from spgrow.spec.space import Choice, Range, parse_domain, write_domain
from spgrow.spec.template import template

DATA = '\n[[data]]\nsuite = "starter"\n'


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "sales.toml").write_text(text, encoding)
    return spec.read(tmp_path / "sales.toml")


def test_only_data_is_required(tmp_path):
    study = read(tmp_path, DATA, "utf-8-sig")
    assert (study.name, study.models, study.trials) == ("sales", ["relu", "sp"], 40)
    assert isinstance(study.space("sp")["k"], Range)
    assert "k" not in study.space("relu")


def test_without_a_full_refit_the_defaults_leave_the_papers_method_alone(tmp_path):
    plain = read(tmp_path, f'{DATA}[search]\nrefit = "none"').space("sp")
    assert plain["inputs"] == "standard"
    assert (plain["weight_decay"], plain["members"], plain["whiten"]) == (0, 1, False)
    assert isinstance(read(tmp_path, DATA).space("sp")["weight_decay"], Range)


def test_each_model_takes_the_shared_settings_that_its_learner_has(tmp_path):
    study = read(
        tmp_path,
        f'{DATA}[search]\nsteps = 7\nlayers = 3\ninputs = "bins"\n[model.tall]\nneuron = "snake"\n'
        'network = "deep"\n[model.mlp]\nestimator = "sklearn.neural_network.MLPRegressor"\n'
        "hidden_layer_sizes = [[8, 8]]",
    )
    assert study.learners == {"relu": "grown", "sp": "grown", "tall": "deep", "mlp": "estimator"}
    assert (study.space("sp")["steps"], study.space("tall")["layers"]) == (7, 3)
    assert {study.space(model)["inputs"] for model in study.models} == {"bins"}
    assert study.space("mlp")["hidden_layer_sizes"] == (8, 8)
    assert isinstance(study.space("tall")["scalar"], Range)
    assert (study.pruned, study.rivals("sp")) == (["tall"], ["relu", "sp"])


def test_the_rows_settle_the_task(tmp_path):
    study = read(tmp_path, f"{DATA}[search]\nk = 2")
    assert spec.for_task(study, "regression").learners["sp"] == "grown"
    assert spec.for_task(study, "classification").learners["sp"] == "deep"
    with pytest.raises(InputError, match='layers: is a setting of network = "deep"'):
        spec.for_task(read(tmp_path, f"{DATA}[search]\nlayers = 2"), "regression")


def test_a_variant_overrides_the_search_which_overrides_the_top(tmp_path):
    study = read(
        tmp_path,
        f"max_neurons = 8{DATA}[search]\nsteps = 7\nschedule = [1, 3]\nk = [2, 4]\n"
        '[model.wide]\nneuron = "relu"\nmax_neurons = 24\nschedule = ["one", [2, 24]]',
    )
    assert study.models == ["relu", "sp", "wide"]
    sp, wide = study.space("sp"), study.space("wide")
    assert (sp["max_neurons"], sp["schedule"], sp["k"]) == (8, (1, 3), Choice((2.0, 4.0)))
    assert (wide["max_neurons"], wide["steps"]) == (24, 7)
    assert wide["schedule"] == Choice(("one", (2, 24)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"trails = 3{DATA}", "'trails'. Did you mean 'trials'"),
        (f"trials = 0{DATA}", "trials: .* 1, not 0"),
        (f"gpus = 1.5{DATA}", "gpus: must be a whole number, or a fraction"),
        (f"cpus = 1e-9{DATA}", "cpus: must be a whole number, or a fraction"),
        (f'sampler = "grid"{DATA}[search]\nsteps = {[*range(1, 99)]}', "grid has 112,896 points"),
        (f'goal = "fit"{DATA}[search]\npatience = 2', "patience needs validation rows"),
        (f"trials = true{DATA}", "trials: .*integer"),
        (f'goal = "generalize"{DATA}', "goal: .*'generalise'"),
        (f"k = 3{DATA}", r"'k'. It belongs under \[search\]"),
        (f"{DATA}trials = 3", r"data\[1\].trials. It belongs at the top"),
        (f"{DATA}[search]\ntrials = 3", "search.trials: belongs at the top"),
        (f"{DATA}[search]\nlearning_rat = 1", "search.learning_rat: .*mean 'learning_rate'"),
        (f'{DATA}[search]\nschedule = "dubble"', "search.schedule: .*Did you mean 'double'"),
        (f"{DATA}[search]\nk = -1", "search.k: must be a number"),
        (f"{DATA}[search]\nk = nan", "search.k: must be a number"),
        (f"{DATA}[search]\nk = []", "search.k: has nothing"),
        (f"{DATA}[search]\nk = {{ low = 5, high = 1 }}", "search.k: low .* is above high"),
        (f"{DATA}[search]\nk = {{ low = 1, hihg = 5 }}", "Did you mean 'high'"),
        (f"{DATA}[search]\nweight_decay = {{ low = 0, high = 1, log = true }}", "above 0"),
        (f"{DATA}[search]\nskip = {{ low = 0, high = 1 }}", "search.skip: is not a number"),
        (f"{DATA}[search]\nmax_neurons = [4, 8]", "takes one value"),
        (f'{DATA}[search]\nengine = "fused"\ndevice = "cuda"', "runs on the CPU"),
        (f'models = ["rleu"]{DATA}', "Did you mean 'relu'"),
        (f'models = ["sp", "sp"]{DATA}', "twice"),
        (f'{DATA}[model.linear]\nneuron = "relu"', "is a baseline"),
        (f'models = ["sp"]{DATA}[model.x]\nneuron = "relu"', "add 'x' to `models`"),
        (f"{DATA}[model.relu]\nk = 3", "model.relu.k: .* no such setting"),
        (f'{DATA}[model.x]\nneuron = "gone.py:f"', "model.x.neuron: cannot load gone.py:f"),
        ('[[data]]\nfile = "a.csv"\ntaget = "y"', r"data\[1\].taget. Did you mean 'target'"),
        ('[[data]]\nfile = "a.csv"', "target is missing"),
        ("trials = 3", r"needs a \[\[data\]\]"),
        ("trials = = 3", "line 1"),
        (f'baselines = ["boosted"]{DATA}', "baselines: .*Did you mean 'boosting'"),
        (f'network = "deap"{DATA}', "network: .*Did you mean 'deep'"),
        (
            f'network = "grown"{DATA}[search]\nlayers = 2',
            'layers: is a setting of network = "deep"',
        ),
        (
            f'network = "deep"{DATA}[model.sp]\nsteps = 2',
            'steps: is a setting of network = "grown"',
        ),
        (f'network = "deep"\ngoal = "fit"{DATA}', "needs validation rows"),
        (f'network = "grown"\ntask = "classification"{DATA}', 'Use network = "deep"'),
        (f'{DATA}[model.x]\nestimator = "sklearn.svm.SVQ"', "cannot load sklearn.svm.SVQ"),
        (f'{DATA}[model.x]\nestimator = "sklearn.svm.SVR"\ngama = 1', "Did you mean 'gamma'"),
        (f'task = "regression"{DATA}[model.x]\nestimator = "sklearn.svm.SVC"', "is a classifier"),
    ],
)
def test_an_error_names_its_key(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


values = st.recursive(
    st.booleans() | st.integers(-3, 99) | st.floats() | st.sampled_from(["one", "all", "x"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["low", "high", "log"]), inner),
    max_leaves=4,
)


@pytest.mark.parametrize("kind", ["grown", "deep", "estimator"])
@given(st.sampled_from(["k", "steps", "schedule", "layers", "skip", "max_neurons"]), values)
def test_any_value_is_refused_or_survives_the_store(kind, setting, written):
    learner = learner_named(kind)
    try:
        domain = parse_domain(learner, setting, written)
    except ValueError:
        return
    assert parse_domain(learner, setting, write_domain(learner, setting, domain)) == domain


@pytest.mark.parametrize("name", ready_studies())
def test_a_ready_study_goes_by_its_name(name):
    assert spec.read(name).name == name


@pytest.mark.parametrize(("task", "kind"), [("regression", "grown"), ("classification", "deep")])
def test_the_template_shows_the_true_defaults(task, kind):
    data = {"file": "it's.csv", "target": "курс", "task": task}
    text = template('a "b"', data, learner_named(kind))
    uncommented = re.sub(r"(?m)^# (\w+ = )", r"\1", text.partition("# A variant")[0])
    assert len(tomllib.loads(uncommented)) > 15
    plain, explicit = (spec.from_keys(tomllib.loads(t), Path(), "") for t in (text, uncommented))
    assert plain == explicit
    assert (plain.name, plain.data[0].target) == ('a "b"', "курс")


@given(st.text(), st.text())
def test_file_names_are_safe_and_distinct(one, other):
    assert re.fullmatch(r"\w[\w-]*", file_name(one))
    assert len(file_name(one).encode()) < 230
    assert one == other or file_name(one).casefold() != file_name(other).casefold()


def test_help_and_study_files_import_nothing_heavy():
    code = (
        "import sys, spgrow.cli, spgrow.spec; spgrow.spec.read('quickstart');"
        "print({'numpy', 'polars', 'ray', 'optuna', 'mlflow', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
