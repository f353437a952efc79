"""Simulated plants with known equations, for the demo, examples, tests and benchmarks."""

from steadyplant.plants.fitzhugh_nagumo import FITZHUGH_NAGUMO
from steadyplant.plants.logs import make_log
from steadyplant.plants.ph import PH
from steadyplant.plants.plant import Plant
from steadyplant.plants.quadruple_tank import QUADRUPLE_TANK
from steadyplant.plants.reactors import REACTORS
from steadyplant.plants.van_der_pol import VAN_DER_POL

PLANTS = {plant.name: plant for plant in (PH, QUADRUPLE_TANK, REACTORS, VAN_DER_POL, FITZHUGH_NAGUMO)}

__all__ = [
    "FITZHUGH_NAGUMO",
    "PH",
    "PLANTS",
    "QUADRUPLE_TANK",
    "REACTORS",
    "VAN_DER_POL",
    "Plant",
    "make_log",
]
