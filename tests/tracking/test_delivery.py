"""Finished studies of every kind, delivered to a local MLflow within this process."""

import itertools
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from mlflow import MlflowClient

import spgrow
from spgrow.colours import colours
from spgrow.tracking import bulk, markdown
from spgrow.tracking.audit import faults
from spgrow.tracking.delivery import Delivery
from spgrow.tracking.destination import local_uri
from spgrow.tracking.receipt import Receipt
from spgrow.tracking.summary import mean_curve
from spgrow.trial.records import points

each_study = pytest.mark.parametrize("name", ["grown", "deep", "classes"])


def audit(folder):
    return list(faults(folder, local_uri(folder.parent)))


def edit(store, statement):
    with closing(sqlite3.connect(store)) as db, db:
        assert db.execute(statement).rowcount


@each_study
def test_every_run_and_model_is_there_once(out, name):
    assert audit(out / name) == []


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        ("UPDATE runs SET lifecycle_stage = 'deleted' WHERE name LIKE '%trial 0'", "is missing"),
        ("UPDATE tags SET value = '0' WHERE key = 'split'", "one too many"),
        ("UPDATE runs SET status = 'RUNNING' WHERE name LIKE 'sp on%'", "never ended"),
        ("UPDATE metrics SET value = 1 WHERE key = 'val_mse'", "another val_mse"),
        ("UPDATE latest_metrics SET value = 9 WHERE key = 'winner_test_mse'", "the score is"),
        ("UPDATE tags SET value = 'x' WHERE key = 'mlflow.parentRunId'", "not under its summary"),
        ("DELETE FROM tags WHERE key = 'winner'", "not tagged"),
        ("UPDATE logged_models SET lifecycle_stage = 'deleted'", "the model of"),
    ],
)
def test_the_audit_sees(studies, deliver, tmp_path, damage, fault):
    folder = deliver(studies["earlier"], tmp_path)
    edit(tmp_path / "mlflow.db", damage)
    assert any(fault in found for found in audit(folder))


def test_a_study_reads_the_same_whichever_writer_wrote_it(
    studies, deliver, out, everything_in, tmp_path, monkeypatch
):
    monkeypatch.setattr(bulk, "TESTED_REVISIONS", frozenset())
    deliver(studies["deep"], tmp_path)
    monkeypatch.undo()
    deliver(studies["deep"], tmp_path / "bulk")
    through_client = everything_in(local_uri(tmp_path), "deep")
    assert through_client == everything_in(local_uri(tmp_path / "bulk"), "deep")
    assert len(through_client) == 1 + 1 + 3 + 12 + 2  # tags, report, summaries, trials and models


@each_study
def test_a_summary_shows_what_the_tables_hold(out, summaries_in, name):
    results, client = spgrow.load(out / name), MlflowClient(local_uri(out))
    test = results.task.column("test")
    summaries = summaries_in(local_uri(out), name)
    for (dataset, model), curves in results.winner_curves.group_by("dataset", "model"):
        run = summaries[dataset, model]
        assert run.data.tags["mlflow.runColor"] == colours(results.study.models)[model]
        assert run.inputs.dataset_inputs[0].dataset.name == dataset
        assert test not in run.data.metrics  # whose last point would pass for the score
        for prefix, of in (("winner", model), ("naive", "naive"), ("linear", "linear")):
            scores = results.scores.filter(dataset=dataset, model=of)
            for column in (test, *(f"test_{metric}" for metric in results.task.metrics)):
                assert run.data.metrics[f"{prefix}_{column}"] == pytest.approx(
                    scores[column].mean()
                )

        everywhere = pl.len().over("neurons") == curves.n_unique(["split", "seed"])
        for metric, rows in (
            (f"by_neurons/{test}", curves.filter(everywhere)),
            (f"by_split/{test}_0", curves.filter(split=0)),
        ):
            means = rows.drop_nulls("neurons").group_by("neurons").agg(pl.mean(test))
            history = client.get_metric_history(run.info.run_id, metric)
            assert {p.step: p.value for p in history} == pytest.approx(dict(means.iter_rows()))
            assert bool(history) == (model != "tree")

        split = int(run.data.params["settings_of_split"])
        search = {"dataset": dataset, "model": model, "split": split}
        won = results.trials.filter(**search, trial=results.winners.filter(**search)["trial"][0])
        setting = "max_depth" if model == "tree" else "learning_rate"
        assert float(run.data.params[setting]) == float(won[setting][0])


def test_trials_step_along_their_learners_axis(out):
    client = MlflowClient(local_uri(out))
    experiment = client.get_experiment_by_name("deep").experiment_id
    trials = client.search_runs([experiment], "tags.role = 'trial'")
    axes = {(run.data.tags["model"], run.data.tags["axis"]) for run in trials}
    assert axes == {("relu", "epochs"), ("sp", "epochs"), ("tree", "fit")}


def test_a_failed_summary_has_its_reason(out, summaries_in):
    run = summaries_in(local_uri(out), "grown")["a_b", "broken"]
    reason = spgrow.load(out / "grown").winners.filter(dataset="a_b", model="broken")["reason"][0]
    assert (run.info.status, run.data.tags["reason"]) == ("FAILED", reason)
    assert "diverged" in reason
    assert markdown.text(reason) in run.data.tags["mlflow.note.content"]


@given(st.lists(st.sets(st.integers(1, 9), min_size=1), min_size=1, max_size=4))
def test_a_mean_curve_invents_no_point(schedules):
    curves = [
        points(
            [{"seed": 0, "neurons": width, "loss": split + width} for width in sorted(widths)],
            ["seed", "neurons", "loss"],
        )
        for split, widths in enumerate(schedules)
    ]
    _, steps, values = mean_curve("loss", curves, "loss")
    assert steps == sorted(set.intersection(*schedules))
    assert np.allclose(values, np.array(steps) + (len(schedules) - 1) / 2)


@given(st.text(st.sampled_from("ab <>&|[]()*_`#!\\\n\"'~"), min_size=1).filter(str.strip))
def test_users_text_stays_text_in_markdown(text):
    row = markdown.table_head(["name"]) + markdown.table_row([markdown.link(text, "#a")])
    cell = [t for t in MarkdownIt("gfm-like", {"linkify": False}).parse(row) if t.children][-1]
    assert [token.type for token in cell.children] == ["link_open", "text", "link_close"]
    assert cell.children[1].content == " ".join(text.split())


class Killed(Exception):
    pass


def test_an_extended_study_always_has_a_whole_summary_wherever_delivery_stops(
    studies, deliver, summaries_in, tmp_path, monkeypatch
):
    folder, uri = deliver(studies["earlier"], tmp_path), local_uri(tmp_path)
    before = summaries_in(uri, "grown")
    client, writing = MlflowClient(uri), bulk.BulkBackend._writing
    experiment = [client.get_experiment_by_name("grown").experiment_id]
    shutil.copytree(studies["grown"], folder, dirs_exist_ok=True)

    # Each delivery gets one transaction further than the last, from where that one stopped.
    for allowed in itertools.count(1):
        left = iter(range(allowed))

        def until_killed(backend, left=left):
            if next(left, None) is None:
                raise Killed
            return writing(backend)

        monkeypatch.setattr(bulk.BulkBackend, "_writing", until_killed)
        try:
            Delivery(folder, uri).finish()
            break
        except Killed:
            whole = client.search_runs(experiment, "tags.role = 'summary' AND status = 'FINISHED'")
            modelled = {model.source_run_id for model in client.search_logged_models(experiment)}
            kept = {run.info.run_name for run in whole if run.info.run_id in modelled}
            assert {"relu on a_b", "sp on a_b"} <= kept
    assert allowed > 5
    assert audit(folder) == []
    after = summaries_in(uri, "grown")
    assert all(after[key].info.run_id != run.info.run_id for key, run in before.items())


def test_a_trial_that_was_redone_replaces_its_run(studies, deliver, tmp_path):
    folder = deliver(studies["earlier"], tmp_path)
    edit(folder / "store.db", "UPDATE trials SET started = started + 9 WHERE id = 1")
    Receipt().write(folder)
    Delivery(folder, local_uri(tmp_path)).finish()
    assert audit(folder) == []
    [replaced] = MlflowClient(local_uri(tmp_path)).search_runs(["1"], run_view_type=2)
    assert replaced.data.tags["role"] == "trial"


def test_deleted_runs_and_experiments_come_back(studies, deliver, summaries_in, tmp_path):
    deliver(studies["earlier"], tmp_path)
    folder, uri = deliver(studies["grown"], tmp_path), local_uri(tmp_path)
    client = MlflowClient(uri)
    client.delete_experiment("1")  # restoring it brings back the runs that were replaced, too
    Delivery(folder, uri).finish()
    assert audit(folder) == []

    summary = client.get_run(summaries_in(uri, "grown")["a_b", "sp"].info.run_id)
    client.delete_logged_model(summary.outputs.model_outputs[0].model_id)
    client.delete_run(summary.info.run_id)
    Receipt().write(folder)  # as `spgrow sync` does
    Delivery(folder, uri).finish()
    assert audit(folder) == []


def test_a_study_run_anew_shows_nothing_of_the_deleted_one(studies, deliver, tmp_path):
    folder, client = deliver(studies["grown"], tmp_path), MlflowClient(local_uri(tmp_path))
    old = client.search_runs(["1"])[0].data.tags["spgrow.study"]
    sentence = markdown.text(spgrow.load(folder).verdict["sentence"])
    assert all(part in str(client.get_experiment("1").tags) for part in (old, sentence[:20]))
    shutil.rmtree(folder)
    shutil.copytree(studies["earlier"], folder)
    edit(folder / "store.db", """UPDATE meta SET json = '"anew"' WHERE key = 'id'""")

    Delivery(folder, local_uri(tmp_path)).catch_up()  # it is still running
    tags = str(client.get_experiment("1").tags)
    assert "anew" in tags
    assert old[:8] not in tags
    assert sentence[:20] not in tags


def test_only_summaries_are_logged_if_only_winners_are_tracked(studies, tmp_path):
    folder = shutil.copytree(studies["earlier"], tmp_path / "grown")
    statement = "UPDATE meta SET json = json_set(json, '$.track', 'winners') WHERE key = 'study'"
    edit(folder / "store.db", statement)
    Delivery(folder, local_uri(tmp_path)).finish()
    assert audit(folder) == []
    assert len(MlflowClient(local_uri(tmp_path)).search_runs(["1"])) == 3


def test_a_moved_out_is_mended(studies, deliver, summaries_in, tmp_path):
    old, new = tmp_path / "old é", tmp_path / "new %"
    deliver(studies["earlier"], old)
    old.rename(new)
    Delivery(new / "grown", local_uri(new)).finish()
    assert audit(new / "grown") == []
    summary = summaries_in(local_uri(new), "grown")["a_b", "sp"]
    assert repr(local_uri(new)) in summary.data.tags["mlflow.note.content"]
    assert MlflowClient(local_uri(new)).list_artifacts(summary.info.run_id)

    assert audit(deliver(studies["grown"], new)) == []
    assert not old.exists()


def test_a_store_of_the_first_release_goes_on_with_no_run_doubled(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "study/format-1/rich/finished.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    folder, uri = tmp_path / "runs" / "rich", local_uri(tmp_path / "runs")
    stored = (folder / "store.db").read_bytes()

    def kept_runs():
        with closing(sqlite3.connect(tmp_path / "runs" / "mlflow.db")) as db:
            query = "SELECT run_uuid FROM runs WHERE lifecycle_stage = 'active' AND name NOT LIKE ?"
            return set(db.execute(query, ["% on %"]))

    before = kept_runs()
    Delivery(folder, uri).finish()
    assert audit(folder) == []
    assert kept_runs() == before
    assert len(before) == 54 + 1
    assert "mlflow.sharedViewState.spgrow0" not in MlflowClient(uri).get_experiment("1").tags
    assert (folder / "store.db").read_bytes() == stored
