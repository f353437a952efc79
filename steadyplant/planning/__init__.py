"""The inputs of the next plant test: `plan_test`, from a model or from a `RoughPlant`."""

from steadyplant.planning.plan import PlantTest, plan_test
from steadyplant.planning.rough import RoughPlant
from steadyplant.planning.spec import PlantTestSpec

__all__ = ["PlantTest", "PlantTestSpec", "RoughPlant", "plan_test"]
