"""A run's folder: its manifest, and the tables and checkpoint of each finished snapshot."""

import os
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any

from dygrace_ray.errors import DygraceError, InputError
from dygrace_ray.graphs.snapshot import Snapshot
from dygrace_ray.graphs.store import STORE_FORMAT, Store
from dygrace_ray.oracles.oracle import Oracle
from dygrace_ray.pipeline.process import Processed
from dygrace_ray.pipeline.record import Record
from dygrace_ray.pipeline.state import State
from dygrace_ray.pipeline.tables import Shard
from dygrace_ray.plugins import Plugin
from dygrace_ray.settings import Settings
from dygrace_ray.storage.location import Location
from dygrace_ray.storage.manifest import Format
from dygrace_ray.storage.publish import parquet_files, publish, withdraw

RUN_FORMAT = Format("run", 1)
TABLES = ("errors", "changes", "stages", "drift", "explanations")


@dataclass
class Run:
    """A snapshot is finished once the manifest lists it. Its files are in `<table>/<index>`."""

    location: Location
    store_uris: list[str]  # where the store was, and the same relative to the run, should both have moved
    settings: Settings
    oracle: str | None
    code: dict[str, str]  # a digest of the oracle's, the encoder's and the decoder's file
    records: list[Record]
    answers: dict[str, dict[str, str]]  # the user's labels, by snapshot and graph id

    @classmethod
    def new(cls, location: Location, store: Location, settings: Settings, oracle: Oracle | None) -> Run:
        """With no snapshots, and not yet saved."""
        relative = (
            [os.path.relpath(store.path, location.path)] if store.is_local and location.is_local else []
        )
        parts = _own_parts(settings)
        code = {role: parts[role].digest if role in parts else "" for role in ("encoder", "decoder")}
        code["oracle"] = oracle.plugin.digest if oracle else ""
        return cls(location, [store.uri, *relative], settings, oracle.name if oracle else None, code, [], {})

    @classmethod
    def open(cls, path: str | os.PathLike[str] | Location) -> Run:
        location = Location.of(path)
        manifest = RUN_FORMAT.read(location)
        records = [Record(**record) for record in manifest["snapshots"]]
        settings = Settings(**manifest["settings"])
        return cls(
            location,
            manifest["store"],
            settings,
            manifest["oracle"],
            manifest["code"],
            records,
            manifest["answers"],
        )

    def save(self) -> None:
        manifest = {
            "store": self.store_uris,
            "settings": described(self.settings),
            "oracle": self.oracle,
            "code": self.code,
            "snapshots": [asdict(record) for record in self.records],
            "answers": self.answers,
        }
        RUN_FORMAT.write(self.location, manifest)

    @property
    def scratch(self) -> Location:
        """Unfinished work."""
        return self.location / "_work"

    @cached_property
    def store(self) -> Store:
        for uri in self.store_uris:
            location = Location.of(uri if "://" in uri else os.path.join(self.location.path, uri))
            if STORE_FORMAT.file(location).exists():
                return Store.open(location)
        raise InputError(
            f"The store of {self.location} is no longer at {self.store_uris[0]}. Repeat `dygrace run` with the "
            "store's new place: nothing is computed again."
        )

    def index_of(self, name: str | None) -> int:
        """A finished snapshot's index. None names the last."""
        names = [record.snapshot for record in self.records]
        if not names:
            raise InputError(f"{self.location} has no finished snapshot. Repeat `dygrace run`.")
        if name is not None and name not in names:
            raise InputError(f"{self.location} has no snapshot {name!r}. It has {names[0]} to {names[-1]}.")
        return len(names) - 1 if name is None else names.index(name)

    def snapshot(self, index: int) -> Snapshot:
        """The graphs that were explained."""
        record = self.records[index]
        snapshot = self.store[record.snapshot]
        if snapshot.fingerprint != record.fingerprint:
            raise InputError(
                f"Snapshot {record.snapshot} of {self.store.location} has changed since it was explained. "
                "Repeat `dygrace run` with --redo."
            )
        return snapshot

    def folder(self, table: str, index: int) -> Location:
        return self.location / table / f"{index:06d}"

    def shards(self, table: str, index: int) -> list[Shard]:
        files = parquet_files(self.folder(table, index))
        if not files and table in TABLES:
            raise DygraceError(
                f"{self.folder(table, index)} is missing. Restore it, or run again into a new --out."
            )
        return [Shard(file) for file in files]

    def state(self, index: int) -> State:
        return State.load(self.folder("checkpoints", index), self.settings)

    def processed(self, index: int) -> Processed:
        return Processed(
            self.state(index), self.records[index], {name: self.shards(name, index) for name in TABLES}
        )

    def commit(self, done: Processed, staged: Location) -> Processed:
        """Finish the next snapshot, whose tables are under `staged`."""
        index = len(self.records)
        done.state.save(self.folder("checkpoints", index))
        for table in TABLES:
            publish(staged / table, self.folder(table, index))
        self.records.append(done.record)
        self.save()
        self.scratch.remove()
        return Processed(done.state, done.record, {name: self.shards(name, index) for name in TABLES})

    def keep_first(self, count: int) -> None:
        """Forget later snapshots, and whatever a killed run left of an unfinished one."""
        del self.records[count:]
        self.save()
        for table in (*reversed(TABLES), "edits", "checkpoints"):
            for child in (self.location / table).children():
                if len(child.name) == 6 and child.name.isdecimal() and int(child.name) >= count:
                    withdraw(child, self.scratch)


def described(settings: Settings) -> dict[str, Any]:
    """The settings as JSON holds them, with the user's code by name."""
    values = {field.name: getattr(settings, field.name) for field in fields(settings)}
    return values | {role: part.name for role, part in _own_parts(settings).items()}


def _own_parts(settings: Settings) -> dict[str, Plugin]:
    parts = {"encoder": settings.encoder, "decoder": settings.decoder}
    return {role: Plugin.of(part) for role, part in parts.items() if not isinstance(part, str) or ":" in part}
