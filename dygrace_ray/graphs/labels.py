"""Classes as text, spelled one way whatever type they came in."""

import math
import re
from typing import Any

_WHOLE = re.compile(r"(-?\d+)\.0+")


def label_text(value: Any) -> str | None:
    """1, 1.0, "1.0" and `tensor(1)` are all "1". None, NaN and blank text are no label."""
    if hasattr(value, "item"):
        value = value.item()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    text = str(value).strip()
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text or None
