"""Growing a network of one hidden layer, a stage at a time."""

from sp_core.growth.loop import Stage, grow, grow_together, widest
from sp_core.growth.member import Diverged

__all__ = ["Diverged", "Stage", "grow", "grow_together", "widest"]
