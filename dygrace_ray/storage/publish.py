"""Making a folder of Parquet shards appear to readers all at once."""

import pyarrow.parquet as pq

from dygrace_ray.storage.location import Location


def publish(staged: Location, target: Location) -> None:
    """Move the shards in `staged` to `target`, in place of any that are there.

    A disk renames the folder. An object store cannot, but shows an object only when it is complete, so there
    the shards become one object.
    """
    withdraw(target, staged.parent)
    if target.is_local:
        staged.move(target)
        return
    shards = parquet_files(staged)
    merged = shards[0] if len(shards) == 1 else _merge(shards, staged / "merged")
    merged.move(target / "000000.parquet")


def withdraw(target: Location, scratch: Location) -> None:
    """Take published shards away, all at once."""
    if target.is_local and target.exists():
        (scratch / "withdrawn").remove()
        target.move(scratch / "withdrawn")
        target = scratch / "withdrawn"
    target.remove()


def parquet_files(folder: Location) -> list[Location]:
    return [child for child in folder.children() if child.name.endswith(".parquet")]


def _merge(shards: list[Location], merged: Location) -> Location:
    schema = shards[0].read_table().schema
    options = {"filesystem": merged.filesystem, "compression": "zstd", "write_page_checksum": True}
    with merged.writing(), pq.ParquetWriter(merged.path, schema, **options) as writer:
        for shard in shards:
            writer.write_table(shard.read_table())
    return merged
