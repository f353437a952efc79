"""Whether a plant still is what its model says: `change` for a log, and `Watch` for live rows."""

from steadyplant.monitoring.comparison import Comparison, compare
from steadyplant.monitoring.detection import Change, change
from steadyplant.monitoring.watch import Watch

__all__ = ["Change", "Comparison", "Watch", "change", "compare"]
