"""Writing a snapshot store. Readers see all of a write or none of it."""

import itertools
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.arrow import combined, fingerprint, to_table
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.order import in_time_order
from dygrace_ray.graphs.snapshot import check_limits, part_spans
from dygrace_ray.graphs.store import STORE_FORMAT, Store
from dygrace_ray.storage.location import Location
from dygrace_ray.storage.lock import LOCK_PREFIX, locked

_PART_FILE = re.compile(r"graphs-[0-9a-f]{12}-\d{6}\.parquet")
_EMPTY: dict[str, Any] = {"snapshots": []}


def write_store(
    out: str | os.PathLike[str] | Location,
    batches: Iterable[tuple[str, GraphBatch]],
    *,
    append: bool = False,
    overwrite: bool = False,
) -> Store:
    """Write a stream of (snapshot name, graphs). If the stream raises, `out` is left as it was.

    A snapshot's batches come together, with graphs and nodes in `id_order`. Snapshots come in any order.
    """
    if append and overwrite:
        raise InputError("--append and --overwrite contradict each other. Give one.")
    folder = Location.of(out).lasting()
    existed = folder.exists()
    STORE_FORMAT.claim(folder)
    with locked(folder):
        current = STORE_FORMAT.read(folder) if STORE_FORMAT.claim(folder) else _EMPTY
        if current["snapshots"] and not (append or overwrite):
            raise InputError(
                f"{folder} already holds a store. Give --append to add snapshots to it, --overwrite to "
                "replace it, or another --out."
            )
        try:
            if not current["snapshots"]:
                STORE_FORMAT.write(folder, _EMPTY)  # Marks the folder as ours, should this process be killed.
            written = _write_snapshots(folder, batches, current if append else _EMPTY)
            STORE_FORMAT.write(folder, written)
            current = written
        finally:
            _remove_unlisted(folder, current)
            if not current["snapshots"]:
                STORE_FORMAT.file(folder).remove()
                (folder / LOCK_PREFIX if existed else folder).remove()
    return Store.open(folder)


def _write_snapshots(
    folder: Location, batches: Iterable[tuple[str, GraphBatch]], base: dict[str, Any]
) -> dict[str, Any]:
    manifest = dict(base)
    entries = {entry["name"]: entry for entry in base["snapshots"]}
    token, numbers = uuid.uuid4().hex[:12], itertools.count()
    filled = (pair for pair in batches if len(pair[1]))
    for name, group in itertools.groupby(filled, key=lambda pair: pair[0]):
        parts, fingerprints = [], []
        for piece in _as_parts(name, (batch for _, batch in group)):
            _check_kind(folder, manifest, piece)
            file = f"graphs-{token}-{next(numbers):06d}.parquet"
            (folder / file).write_table(
                to_table(piece).add_column(0, "snapshot", pa.repeat(name, len(piece)))
            )
            parts.append({"file": file, "graphs": len(piece), "size": int(piece.sizes.sum())})
            fingerprints.append(fingerprint(piece))
        entry = {"name": name, "fingerprint": combined(fingerprints), "parts": parts}
        if entries.setdefault(name, entry)["fingerprint"] != entry["fingerprint"]:
            raise InputError(
                f"{folder} already has a snapshot {name}, with other graphs or labels. Append only new "
                "snapshots, or import everything again with --overwrite."
            )
    if not entries:
        raise InputError("The input holds no graphs. Check the file and any options that filter it.")
    return manifest | {"snapshots": [entries[name] for name in in_time_order(entries)]}


def _as_parts(snapshot: str, batches: Iterable[GraphBatch]) -> Iterator[GraphBatch]:
    rest = None
    for batch in batches:
        check_limits(snapshot, batch)
        joined: GraphBatch = batch if rest is None else GraphBatch.concat([rest, batch])
        *full, rest = (joined.slice(start, stop) for start, stop in part_spans(joined.sizes))
        yield from full
    if rest is not None:
        yield rest


def _check_kind(folder: Location, manifest: dict[str, Any], batch: GraphBatch) -> None:
    if manifest.setdefault("directed", batch.directed) != batch.directed:
        kind, mend = ("directed", "Give") if manifest["directed"] else ("undirected", "Leave out")
        raise InputError(f"{folder} holds {kind} graphs and the new ones are not. {mend} --directed.")
    if manifest.setdefault("features", list(batch.feature_names)) != list(batch.feature_names):
        raise InputError(
            f"{folder} has the node features {manifest['features']} and the new graphs have "
            f"{list(batch.feature_names)}. Give every snapshot the same feature columns."
        )


def _remove_unlisted(folder: Location, manifest: dict[str, Any]) -> None:
    listed = {part["file"] for entry in manifest["snapshots"] for part in entry["parts"]}
    for child in folder.children():
        if _PART_FILE.fullmatch(child.name) and child.name not in listed:
            child.remove()
