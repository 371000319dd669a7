"""A path or URI, and reads and writes of it that are all or nothing."""

import contextlib
import json
import os
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from dygrace_ray.errors import DygraceError, InputError

PARTIAL_PREFIX = ".partial-"
SHARED_PLACES = (
    "Give an absolute path on a file system that every node mounts, or a URI such as s3://bucket/name."
)


@dataclass(frozen=True)
class Location:
    """A file or folder on any `pyarrow.fs` file system. It can be sent to workers."""

    filesystem: fs.FileSystem
    path: str
    scheme: str = ""
    query: str = ""

    @classmethod
    def of(cls, given: str | os.PathLike[str] | Location) -> Location:
        if isinstance(given, Location):
            return given
        text = os.fspath(given)
        if "://" not in text:
            return cls(fs.LocalFileSystem(), os.path.abspath(os.path.expanduser(text)))
        scheme = text.partition("://")[0]
        try:
            filesystem, path = fs.FileSystem.from_uri(text)
        except (pa.ArrowException, OSError) as error:
            # Arrow's message may quote the URI, credentials included.
            raise InputError(f"Cannot open the {scheme} URI: {str(error).replace(text, 'URI')}") from None
        query = "".join(text.partition("?")[1:])
        return cls(filesystem, path.rstrip("/"), "" if scheme == "file" else f"{scheme}://", query)

    def __truediv__(self, name: str) -> Location:
        return replace(self, path=f"{self.path}/{name}")

    def __str__(self) -> str:
        return self.scheme + self.path

    @property
    def uri(self) -> str:
        """What `of` takes to open this again, without any credentials that were given in the URI."""
        return str(self) + self.query

    @property
    def is_local(self) -> bool:
        return not self.scheme

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> Location:
        return replace(self, path=self.path.rpartition("/")[0] or "/")

    def lasting(self) -> Location:
        """Itself, unless it is in the copy of the working folder that `ray job submit` makes and deletes."""
        if self.is_local and "/runtime_resources/working_dir_files/" in os.path.realpath(self.path) + "/":
            raise InputError(f"{self} lies in the job's temporary folder, which Ray deletes. {SHARED_PLACES}")
        return self

    def exists(self) -> bool:
        return self._type() != fs.FileType.NotFound

    def is_file(self) -> bool:
        return self._type() == fs.FileType.File

    def children(self) -> list[Location]:
        """The folder's entries by name; none if it does not exist."""
        found = self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True))
        return [self / name for name in sorted(info.base_name for info in found)]

    def make_folder(self) -> None:
        if self.is_local:  # Object stores have no folders.
            with self.writing():
                self.filesystem.create_dir(self.path)

    def remove(self) -> None:
        """Delete the file, or the folder and all in it, if it exists."""
        if self.is_file():
            self.filesystem.delete_file(self.path)
        elif self.exists():
            self.filesystem.delete_dir(self.path)

    def move(self, target: Location) -> None:
        """Rename a file, or a local folder. The target appears whole or not at all."""
        target.parent.make_folder()
        with target.writing():
            self.filesystem.move(self.path, target.path)

    def read_bytes(self) -> bytes:
        with self.reading(), self.filesystem.open_input_file(self.path) as file:
            return file.read()

    def write_bytes(self, data: bytes | pa.Buffer) -> None:
        """Replace the file in one step: by a rename on a disk, by one upload on an object store."""
        self.parent.make_folder()
        first = self.parent / f"{PARTIAL_PREFIX}{uuid.uuid4().hex}" if self.is_local else self
        with self.writing():
            try:
                with self.filesystem.open_output_stream(first.path, compression=None) as file:
                    file.write(data)
                if self.is_local:
                    self.filesystem.move(first.path, self.path)
            finally:
                if self.is_local:
                    first.remove()

    def size(self) -> int:
        return self.filesystem.get_file_info(self.path).size or 0

    def read_json(self) -> Any:
        data = self.read_bytes()
        with self.reading():
            return json.loads(data)

    def write_json(self, value: Any) -> None:
        self.write_bytes(json.dumps(value, indent=1).encode())

    def read_table(self, columns: list[str] | None = None) -> pa.Table:
        """One Parquet file."""
        with self.reading(), self.filesystem.open_input_file(self.path) as file:
            parquet = pq.ParquetFile(file, page_checksum_verification=True)
            return parquet.read(columns, use_threads=False)

    def write_table(self, table: pa.Table) -> int:
        """Write one Parquet file and return its size in bytes."""
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink, compression="zstd", write_page_checksum=True)
        data = sink.getvalue()
        self.write_bytes(data)
        return data.size

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Turn a failure to read or decode this file into a message that names it."""
        try:
            yield
        except (OSError, ValueError, pa.ArrowException) as error:
            raise DygraceError(
                f"{self} is missing, damaged or out of reach ({error}). Restore it, or write it again."
            ) from error

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DygraceError(
                f"Cannot write {self}: {error}. Free some space or check the permissions, then repeat the "
                "command. Finished work is kept."
            ) from error

    def _type(self) -> fs.FileType:
        return self.filesystem.get_file_info(self.path).type
