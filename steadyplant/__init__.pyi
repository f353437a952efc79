# What `__init__.py` loads on first use, for editors and type checkers.
from steadyplant.errors import InputError as InputError
from steadyplant.errors import LimitError as LimitError
from steadyplant.errors import SteadyplantError as SteadyplantError
from steadyplant.errors import TrainingError as TrainingError
from steadyplant.fitting import fit as fit
from steadyplant.fitting import plan_test as plan_test
from steadyplant.model import Model as Model
from steadyplant.model import from_torch as from_torch
from steadyplant.model import load as load
from steadyplant.results.control import Controller as Controller

__version__: str
