"""Names for the arrays that pass between packages."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
"""Of floats: float64, but for the engine's batches, which are float32."""
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Weights = dict[str, Array]
