"""Rows and settings in the form that `sp_core` trains on."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from sp_core.growth import Diverged, grow
from sp_core.neurons import from_source
from sp_core.rows.problem import Problem
from sp_core.settings.grown import Settings
from spgrow.data.dataset import Dataset
from spgrow.data.encoding import Encoder
from spgrow.data.splits import folds
from spgrow.errors import InputError
from spgrow.spec import Study
from spgrow.spec.space import fixed

_compiled: set[tuple[object, ...]] = set()


def fold_problems(train: Dataset, study: Study, seed: int) -> list[Problem]:
    """What a trial trains on. Each fold is encoded and scaled by its own training rows."""
    if study.goal == "fit":
        return [Problem(*Encoder.fit(train).pair(train))]
    problems = []
    for fold in folds(train, study.folds, seed):
        encoder = Encoder.fit(train.take(fold.train))
        validation = encoder.pair(train, fold.test)
        problems.append(Problem(*encoder.pair(train, fold.train), validation=validation))
    return problems


def model_settings(study: Study, model: str) -> Settings:
    """The settings that every trial of the model shares."""
    values: Mapping[str, Any] = fixed(study.space(model))
    settings = Settings(**values)
    if settings.device == "auto" and not study.gpus:  # Ray hides no GPU from such a job
        settings = replace(settings, device="cpu")
    name = study.neuron(model)
    if name in study.neuron_sources:
        source = study.neuron_sources[name]
        return replace(settings, neuron=from_source(source, name.rpartition(":")[2]))
    return settings


def warm_up(settings: Settings) -> None:
    """Compile what these settings need, so that no trial is charged for it."""
    kind = (settings.neuron, settings.refit, settings.engine, settings.device, settings.gate)
    if kind in _compiled:
        return
    x = np.random.default_rng(0).normal(size=(16, 2))
    problem = Problem(x, np.sin(x[:, 0]), validation=(x, x[:, 1]))
    brief = replace(settings, steps=1, refit_steps=1, candidates=1, max_parameters=None)
    try:
        with suppress(Diverged):
            next(grow(problem, replace(brief, schedule="one"), 0)).network.predict(x)
    except ValueError as error:  # such as a device that is not there: no trial could run
        raise InputError(str(error)) from None
    _compiled.add(kind)
