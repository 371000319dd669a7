"""Ids as integers that sort as the ids do."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.graphs.order import id_order

FLOAT_TWINS = "ids such as 7 and 7.0 count as two nodes, so spell them one way if they are one"
_WAITING_IDS = 3_000_000


def ranked(ids: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Each id's place among the distinct ids in `id_order`, and those ids."""
    encoded = ids.dictionary_encode()
    order = id_order(encoded.dictionary)
    return _inverse(order)[encoded.indices.to_numpy()], encoded.dictionary.take(order)


class IdReader:
    """`ranked` for ids that come a block at a time. Each distinct id's text is held once."""

    def __init__(self) -> None:
        self.known = pa.array([], pa.string())
        self.waiting: list[pa.Array] = []
        self.codes: list[np.ndarray] = []

    def add(self, ids: pa.Array) -> None:
        self.waiting.append(ids)
        if sum(map(len, self.waiting)) > max(_WAITING_IDS, len(self.known)):
            self._encode()

    def ranked(self) -> tuple[np.ndarray, pa.Array]:
        self._encode()
        order = id_order(self.known)
        return _inverse(order)[np.concatenate(self.codes)], self.known.take(order)

    def _encode(self) -> None:
        # Codes go by first appearance, so the known ids keep theirs.
        encoded = pa.chunked_array([self.known, *self.waiting]).dictionary_encode()
        self.codes.append(np.concatenate([chunk.indices for chunk in encoded.chunks])[len(self.known) :])
        self.known, self.waiting = encoded.chunk(0).dictionary, []
        pa.default_memory_pool().release_unused()


def float_twins(ids: pa.Array) -> int:
    """How many distinct ids are another one plus ".0", as when pandas saves one column as floats."""
    floats = ids.filter(pc.ends_with(ids, ".0"))
    return pc.sum(pc.is_in(ids, pc.utf8_slice_codeunits(floats, 0, -2))).as_py() if len(floats) else 0


def _inverse(order: np.ndarray) -> np.ndarray:
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order), dtype=np.int32)
    return places


def run_starts(values: np.ndarray) -> np.ndarray:
    """Whether each value differs from the one before."""
    starts = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=starts[1:])
    return starts
