"""Three numbers, checked and in the form in which they travel. It loads no numpy."""

import math
from contextlib import suppress
from typing import Any

from hilctl.errors import InputError
from hilctl.messages import Triple


def triple(values: Any, what: str = "a vector") -> Triple:
    with suppress(TypeError, ValueError):
        x, y, z = map(float, values)
        if math.isfinite(x + y + z) and not isinstance(values, str):
            return x, y, z
    raise InputError(f"{what} is {values!r}; give three numbers, x y z, all finite")
