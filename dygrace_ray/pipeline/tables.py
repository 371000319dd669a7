"""The output tables: their columns, and shards of them that tasks write or return."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.pipeline.assessment import Assessment
from dygrace_ray.pipeline.ranking import Ranked
from dygrace_ray.storage.location import Location

STATUSES = ("verified", "estimated", "uncertain", "none")
_REASONS = (
    None,
    "the probability is under the confidence floor",
    "put in doubt by a drift that no labels have answered",
    "no other graph of the snapshot has another class",
    "the model gives every graph of the snapshot this class",
    "the model gives every graph of the snapshot this class, after a drift that no labels have answered",
)


@dataclass(frozen=True)
class Shard:
    """Rows of a table, in a file or in memory."""

    content: Location | pa.Table
    bytes: int = 0

    @classmethod
    def write(cls, folder: Location | None, table_name: str, name: str, table: pa.Table) -> Shard:
        """Without a folder, the rows stay in memory."""
        if folder is None:
            return cls(table)
        file = folder / table_name / f"{name}.parquet"
        return cls(file, file.write_table(table))

    def read(self, columns: list[str] | None = None) -> pa.Table:
        if isinstance(self.content, Location):
            return self.content.read_table(columns)
        return self.content.select(columns or self.content.column_names)


def read_all(shards: list[Shard], columns: list[str] | None = None) -> pa.Table:
    return pa.concat_tables([shard.read(columns) for shard in shards])


def explanations_table(
    snapshot: str, ids: pa.Array, queries: Assessment, ranked: Ranked, classes: tuple[str, ...], floor: float
) -> pa.Table:
    """A row for each counterfactual, and one for each query that has none."""
    query, candidate = queries[ranked.queries], ranked.assessment
    probability = 1 - np.einsum("pc,pc->p", query.probabilities, candidate.probabilities, dtype=np.float64)
    verified = query.labelled & candidate.labelled
    reason = np.select([query.doubted | candidate.doubted, probability < floor], [2, 1], 0)
    status = np.select([verified, reason == 0], [0, 1], 2)

    alone = np.setdiff1d(np.arange(len(ids)), ranked.queries)
    owners = np.concatenate([ranked.queries, alone])
    order = np.argsort(owners, kind="stable")
    found = pa.array(order, mask=order >= len(ranked.queries))

    def column(values: np.ndarray, when_alone: np.ndarray | int) -> np.ndarray:
        return np.concatenate([values, np.full(len(alone), when_alone)])[order]

    names = pa.array(classes, pa.string())
    return pa.table(
        {
            "snapshot": pa.repeat(snapshot, len(order)),
            "graph_id": ids.take(owners[order]),
            "rank": column(ranked.ranks, 1),
            "counterfactual_id": ranked.ids.take(found),
            "graph_class": names.take(queries.classes[owners[order]]),
            "counterfactual_class": names.take(candidate.classes).take(found),
            "probability": pa.array(probability.clip(0, 1).round(6)).take(found),
            "distance": pa.array(ranked.distances, pa.int64()).take(found),
            "status": pa.array(STATUSES).take(column(status, 3)),
            "reason": pa.array(_REASONS).take(
                column(reason, np.select([queries.doubted, ~queries.labelled], [5, 4], 3)[alone])
            ),
        }
    )


def errors_table(snapshot: str, ids: pa.Array, assessment: Assessment, classes: tuple[str, ...]) -> pa.Table:
    def per_class(values: np.ndarray) -> pa.Array:
        return pa.ListArray.from_arrays(
            np.arange(len(ids) + 1, dtype=np.int32) * len(classes), values.ravel()
        )

    return pa.table(
        {
            "snapshot": pa.repeat(snapshot, len(ids)),
            "graph_id": ids,
            "graph_class": pa.array(classes, pa.string()).take(assessment.classes),
            "confidence": assessment.confidence,
            "labelled": assessment.labelled,
            "doubted": assessment.doubted,
            "support": assessment.support,
            "error": assessment.errors.min(1),
            "errors": per_class(assessment.errors),
            "probabilities": per_class(assessment.probabilities),
        }
    )


def assessment_from(shards: list[Shard], classes: tuple[str, ...]) -> Assessment:
    """The reverse of `errors_table`."""
    table = read_all(shards, ["errors", "probabilities", "graph_class", "labelled", "doubted", "support"])
    errors, probabilities = (
        column.combine_chunks().flatten().to_numpy().reshape(-1, len(classes)) for column in table.columns[:2]
    )
    codes = pc.index_in(table["graph_class"], pa.array(classes)).to_numpy().astype(np.int8)
    return Assessment(errors, probabilities, codes, *(column.to_numpy() for column in table.columns[3:]))
