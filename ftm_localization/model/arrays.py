"""Names for the array types in use."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray["np.floating[Any]"]
Ints = NDArray["np.integer[Any]"]
Mask = NDArray[np.bool_]
Records = NDArray[Any]
Points = NDArray["np.complexfloating[Any, Any]"]  # places and steps on the floor, as x + iy
