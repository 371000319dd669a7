"""The orders of snapshots and of ids, which keep results independent of the order of input rows."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def in_time_order(names: Iterable[str]) -> list[str]:
    """Snapshot names in natural order: 2 before 10, `week 9` before `week 10`, ISO dates by date."""
    names = sorted(names)
    if all(_NUMBER.fullmatch(name) for name in names):
        return sorted(names, key=float)
    return sorted(names, key=_natural_key)


def id_order(ids: pa.Array) -> np.ndarray:
    """The indices that sort ids by length in bytes and then as text, so that 2 comes before 10."""
    table = pa.table({"length": pc.binary_length(ids), "id": ids})
    order = pc.sort_indices(table, [("length", "ascending"), ("id", "ascending")])
    return order.to_numpy().astype(np.int64)


def _natural_key(name: str) -> list[str | int]:
    return [int(piece) if i % 2 else piece.casefold() for i, piece in enumerate(re.split(r"(\d+)", name))]
