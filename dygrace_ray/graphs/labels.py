"""Classes as text, spelled one way whatever type they came in."""

import math
import re
from collections.abc import Sequence
from typing import Any

_WHOLE = re.compile(r"(-?\d+)\.0+")


def label_text(value: Any) -> str | None:
    """1, 1.0, "1.0" and `tensor(1)` are all "1". None, NaN and blank text are no label."""
    if hasattr(value, "item"):
        value = value.item()
    missing = value is None or type(value).__name__ in ("NAType", "NaTType")  # pandas is slow to import.
    if missing or (isinstance(value, float) and math.isnan(value)):
        return None
    text = str(value).strip()
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text or None


def class_named(label: str, classes: Sequence[str]) -> str | None:
    """The class that `label` spells, if any. An oracle may say True, and a spreadsheet TRUE, for the class 1."""
    if label in classes:
        return label
    return next((name for name in classes if _meaning(name) == _meaning(label)), None)


def _meaning(label: str) -> str:
    return {"true": "1", "false": "0"}.get(label.casefold(), label.casefold())
