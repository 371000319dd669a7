"""The classes that are known for a snapshot's graphs: stored, filled in by the user, or asked of the oracle."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.labels import class_named
from dygrace_ray.graphs.snapshot import Part, Snapshot
from dygrace_ray.oracles.oracle import Oracle
from dygrace_ray.pipeline.context import Context
from dygrace_ray.storage.location import Location

MAX_CLASSES = 100
UNKNOWN = -1
ASKED_PER_TASK = 1024


@dataclass
class Known:
    """`codes[position]` indexes `names`, or is `UNKNOWN`."""

    snapshot: Snapshot
    codes: np.ndarray
    names: list[str] = field(default_factory=list)
    oracle_calls: int = 0

    @classmethod
    def nothing(cls, snapshot: Snapshot) -> Known:
        return cls(snapshot, np.full(len(snapshot), UNKNOWN, np.int8))

    @property
    def labelled(self) -> np.ndarray:
        return self.codes != UNKNOWN

    def add(self, positions: np.ndarray, labels: pa.Array) -> None:
        """Record labels where there are none yet. Nulls are passed over."""
        self.names += sorted(set(labels.unique().drop_null().to_pylist()) - set(self.names))
        if len(self.names) > MAX_CLASSES:
            raise InputError(
                f"Snapshot {self.snapshot.name} has more than {MAX_CLASSES} classes, such as "
                f"{', '.join(self.names[:4])}. Labels must be classes, not scores or ids."
            )
        codes = pc.index_in(labels, pa.array(self.names, pa.string())).fill_null(UNKNOWN).to_numpy()
        self.codes[positions] = np.where(self.codes[positions] == UNKNOWN, codes, self.codes[positions])

    def check_spelling(self, classes: Sequence[str]) -> None:
        """A new spelling of an old class would pass for another class."""
        for name in self.names:
            if (earlier := class_named(name, classes)) not in (None, name):
                raise InputError(
                    f"Snapshot {self.snapshot.name} has the label {name!r} where earlier ones have {earlier!r}. "
                    "Spell each class one way, and import again."
                )

    def labels(self, positions: np.ndarray) -> pa.Array:
        codes = self.codes[positions]
        return pa.array(self.names, pa.string()).take(pa.array(codes, mask=codes == UNKNOWN))

    def among(self, classes: Sequence[str]) -> np.ndarray:
        """Each graph's index in `classes`, or `UNKNOWN`."""
        indices = [classes.index(name) if name in classes else UNKNOWN for name in self.names]
        return np.array([*indices, UNKNOWN], np.int8)[self.codes]


def read_labels(context: Context, snapshot: Snapshot, stored: bool, answers: Mapping[int, str]) -> Known:
    """The store's labels, if `stored`, and then the user's `answers` by position."""
    known, offsets = Known.nothing(snapshot), snapshot.offsets
    if stored:
        with context.stage("labels", len(snapshot), tasks=len(snapshot.parts)):
            pieces = context.engine.map(stored_labels, ((part,) for part in snapshot.parts))
            for number, labels in enumerate(pieces):
                known.add(np.arange(offsets[number], offsets[number + 1]), labels)
    known.add(np.array(list(answers), np.int64), pa.array(answers.values(), pa.string()))
    return known


def ask(
    context: Context,
    known: Known,
    positions: np.ndarray,
    classes: Sequence[str],
    among: Snapshot | None = None,
) -> None:
    """Have the oracle label those of `positions` that have no label. It answers from `classes`.

    A rule that compares a graph with its snapshot compares it with `among`, if that is given.
    """
    positions = np.unique(positions[known.codes[positions] == UNKNOWN])
    if context.oracle is None or not len(positions):
        return
    snapshot = known.snapshot
    oracle = replace(context.oracle.at(among or snapshot, classes), snapshot=snapshot.name)
    calls = []
    for number, rows in snapshot.by_part(positions):
        for piece in np.array_split(rows, -(-len(rows) // ASKED_PER_TASK)):
            request = repr((oracle.plugin.token, snapshot.name, snapshot.fingerprint, number, piece.tolist()))
            name = hashlib.sha256(request.encode()).hexdigest()
            cache = context.answer_cache and context.answer_cache / name
            calls.append((oracle, snapshot.parts[number], piece, cache))
    answers = context.map("oracle", ask_part, calls, len(positions), sum(call[1].bytes for call in calls))
    known.add(positions, pa.concat_arrays(answers))
    known.oracle_calls += len(positions)


def stored_labels(part: Part) -> pa.Array:
    return part.ids_and_labels()[1]


def ask_part(oracle: Oracle, part: Part, rows: np.ndarray, cache: Location | None) -> pa.Array:
    """A resumed run makes the same requests again, and finds their answers in the cache."""
    if cache is not None and cache.exists():
        return pa.array(cache.read_json(), pa.string())
    answers = oracle.classify(part.load().take(rows))
    if cache is not None:
        cache.write_json(answers)
    return pa.array(answers, pa.string())
