"""Training networks of several hidden layers, by minibatch AdamW."""

from sp_core.deep.problem import DeepProblem
from sp_core.deep.training import Epoch, parameters, train

__all__ = ["DeepProblem", "Epoch", "parameters", "train"]
