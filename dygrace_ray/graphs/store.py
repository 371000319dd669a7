"""Reading a snapshot store: Parquet parts, listed by one manifest."""

import os
from dataclasses import dataclass

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.snapshot import Part, Snapshot
from dygrace_ray.storage.location import Location
from dygrace_ray.storage.manifest import Format

STORE_FORMAT = Format("store", 1)


@dataclass(frozen=True)
class Store:
    """The snapshots of a store, in time order. Opening one reads its manifest and no graphs."""

    location: Location
    directed: bool
    feature_names: tuple[str, ...]
    snapshots: tuple[Snapshot, ...]

    @classmethod
    def open(cls, path: str | os.PathLike[str] | Location) -> Store:
        location = Location.of(path)
        manifest = STORE_FORMAT.read(location)
        if not manifest["snapshots"]:
            raise InputError(f"{location} holds no snapshots: its import did not finish. Import it again.")
        snapshots = tuple(
            Snapshot(
                entry["name"],
                tuple(Part(location / part["file"], part["graphs"], part["size"]) for part in entry["parts"]),
                entry["fingerprint"],
            )
            for entry in manifest["snapshots"]
        )
        return cls(location, manifest["directed"], tuple(manifest["features"]), snapshots)

    @property
    def manifest(self) -> Location:
        return STORE_FORMAT.file(self.location)

    def __getitem__(self, name: str) -> Snapshot:
        for snapshot in self.snapshots:
            if snapshot.name == name:
                return snapshot
        span = f"{self.snapshots[0].name} to {self.snapshots[-1].name}"
        raise InputError(f"{self.location} has no snapshot {name!r}. Its snapshots run from {span}.")
