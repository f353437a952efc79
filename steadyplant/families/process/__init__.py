"""Process models: a gain, time constants and a dead time for each path."""

from steadyplant.families.family import Family
from steadyplant.families.process.check import check
from steadyplant.families.process.equations import Process
from steadyplant.families.process.paths import Paths

FAMILY = Family(Process, check, "training:ProcessRecipe", paths=Paths)
