"""A trained network with all that it needs to predict from a user's table."""

from spgrow.model.model import Model, PredictionWarning

__all__ = ["Model", "PredictionWarning"]
