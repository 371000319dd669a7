"""The JSON file that marks a folder as this product's own and gives its format version."""

from dataclasses import dataclass
from typing import Any

from dygrace_ray.errors import InputError
from dygrace_ray.storage.location import PARTIAL_PREFIX, Location
from dygrace_ray.storage.lock import LOCK_PREFIX


@dataclass(frozen=True)
class Format:
    """One kind of folder, such as a store or a run."""

    kind: str
    version: int

    def file(self, folder: Location) -> Location:
        # Parquet readers skip names that start with an underscore.
        return folder / f"_dygrace_{self.kind}.json"

    def claim(self, folder: Location) -> bool:
        """Whether `folder` is already of this kind. Refuses a folder that holds anything else."""
        nearest = folder
        while folder.is_local and not nearest.exists():
            nearest = nearest.parent
        if nearest.is_file():
            raise InputError(f"{nearest} is a file. Give --out a new or empty folder.")
        if self.file(folder).exists():
            return True
        if any(not child.name.startswith((LOCK_PREFIX, PARTIAL_PREFIX)) for child in folder.children()):
            raise InputError(
                f"{folder} is not empty and is not a dygrace {self.kind} folder, so it is left alone. "
                "Give --out a new or empty folder."
            )
        return False

    def read(self, folder: Location) -> dict[str, Any]:
        if folder.is_file() or not self.file(folder).exists():
            found = f"is not a dygrace {self.kind}" if folder.exists() else "does not exist"
            raise InputError(f"{folder} {found}. Give the folder where the {self.kind} was written.")
        manifest = self.file(folder).read_json()
        if manifest.get("version") != self.version:
            raise InputError(
                f"{folder} has {self.kind} format {manifest.get('version')}, and this release reads format "
                f"{self.version}. Upgrade dygrace-ray."
            )
        return manifest

    def write(self, folder: Location, content: dict[str, Any]) -> None:
        self.file(folder).write_json({"version": self.version, **content})
