"""The per-graph signal: which graphs changed class, and which earlier counterfactuals have gone stale."""

from __future__ import annotations

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.pipeline.tables import Shard
from dygrace_ray.storage.location import Location


@dataclass(frozen=True)
class Changes:
    shard: Shard
    changed_class: int
    stale: int


def track_changes(
    snapshot: str, explanations: list[Shard], previous: Shard | None, folder: Location | None
) -> Changes:
    """Join each graph's first counterfactual with the `previous` snapshot's table of changes."""
    columns = ["graph_id", "graph_class", "counterfactual_id"]
    tables = (shard.read([*columns, "rank"]) for shard in explanations)
    now = pa.concat_tables(table.filter(pc.equal(table["rank"], 1)).select(columns) for table in tables)
    before = now.slice(0, 0) if previous is None else previous.read(columns)
    before = before.take(pc.index_in(now["graph_id"], before["graph_id"]))
    earlier = before["counterfactual_id"]
    class_now = now["graph_class"].take(pc.index_in(earlier, now["graph_id"]))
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
    return Changes(
        Shard.write(folder, "changes", "000000", table), pc.sum(changed).as_py(), pc.sum(stale).as_py()
    )
