"""A trained network with all that it needs to predict from a user's table."""

from spgrow.model.model import Model

__all__ = ["Model"]
