"""The per-graph signal: which graphs changed class, and which earlier counterfactuals have gone stale."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.graphs.snapshot import Snapshot
from dygrace_ray.pipeline.context import Context
from dygrace_ray.pipeline.search import Found
from dygrace_ray.pipeline.tables import Shard, read_all
from dygrace_ray.storage.location import Location

MOST_TASKS = 32  # Each task reads every graph's id and class.


@dataclass(frozen=True)
class Changes:
    shards: list[Shard]
    changed_class: int
    stale: int


def track_changes(
    context: Context, snapshot: Snapshot, found: Found, previous: list[Shard], folder: Location | None
) -> Changes:
    """Join each graph's first counterfactual with the `previous` snapshot's table of changes."""
    step = -(-len(found.explanations) // min(context.engine.workers, len(snapshot.parts), MOST_TASKS))
    calls = [
        (
            snapshot.name,
            found.explanations[start : start + step],
            found.errors,
            previous,
            folder,
            f"{start:09d}",
        )
        for start in range(0, len(found.explanations), step)
    ]
    pieces = context.map("changes", join_changes, calls, len(snapshot))
    shards = [shard for piece in pieces for shard in piece.shards]
    context.stages["changes"].bytes += sum(shard.bytes for shard in shards)
    return Changes(shards, sum(piece.changed_class for piece in pieces), sum(piece.stale for piece in pieces))


def join_changes(
    snapshot: str,
    explanations: list[Shard],
    errors: list[Shard],
    previous: list[Shard],
    folder: Location | None,
    name: str,
) -> Changes:
    columns = ["graph_id", "graph_class", "counterfactual_id"]
    tables = (shard.read([*columns, "rank"]) for shard in explanations)
    now = pa.concat_tables(table.filter(pc.equal(table["rank"], 1)).select(columns) for table in tables)
    before, everyone = (
        (read_all(previous, columns), read_all(errors, columns[:2])) if previous else (now[:0], now[:0])
    )
    before = before.take(pc.index_in(now["graph_id"], before["graph_id"]))
    earlier = before["counterfactual_id"]
    class_now = everyone["graph_class"].take(pc.index_in(earlier, everyone["graph_id"]))
    gone = pc.and_(earlier.is_valid(), class_now.is_null())
    agrees = pc.equal(class_now, now["graph_class"]).fill_null(False)
    changed = pc.not_equal(now["graph_class"], before["graph_class"]).fill_null(False)
    stale = pc.or_(gone, agrees)
    reason = pc.if_else(agrees, "it now has the graph's class", pa.scalar(None, pa.string()))
    table = pa.table(
        {
            "snapshot": pa.repeat(snapshot, len(now)),
            **{name: now[name] for name in columns},
            "previous_class": before["graph_class"],
            "class_changed": changed,
            "previous_counterfactual_id": earlier,
            "stale": stale,
            "reason": pc.if_else(gone, "it is not in this snapshot", reason),
        }
    )
    shard = Shard.write(folder, "changes", name, table)
    return Changes([shard], pc.sum(changed, min_count=0).as_py(), pc.sum(stale, min_count=0).as_py())
