"""From a log and a spec to a certified model: `pose` the problem, then `train`."""

import numpy as np

from steadyplant import engine, estimation
from steadyplant.families.process.response import PARAMETERS, step_responses
from steadyplant.identification import windows
from steadyplant.identification.evaluation import evaluate
from steadyplant.identification.monitor import Monitor, Progress
from steadyplant.identification.optimisers import Adaptive
from steadyplant.identification.pipeline import train
from steadyplant.identification.problem import Problem, pose
from steadyplant.identification.spec import ModelSpec

__all__ = ["ModelSpec", "Monitor", "Problem", "Progress", "evaluate", "pose", "train", "warm_up"]


def warm_up() -> None:
    """Compiles or loads every kernel that training uses, and imports what it would import late."""
    import scipy.optimize  # noqa: F401

    engine.warm_up()
    estimation.warm_up()
    step_responses(np.zeros((1, PARAMETERS)), 1, False)
    windows.warm_up()
    Adaptive("soap", [(2, 2)]).direction(np.ones(4))
