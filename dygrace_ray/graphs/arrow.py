"""A batch as an Arrow table with one row per graph, which is the store's Parquet schema."""

import hashlib
import json
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.ragged import offsets_of


def to_table(batch: GraphBatch) -> pa.Table:
    def lists(offsets: np.ndarray, values: np.ndarray | pa.Array) -> pa.Array:
        return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), values)

    nodes, edges = batch.node_offsets, batch.edge_offsets
    columns = {
        "graph_id": batch.ids,
        "label": batch.labels,
        "node_id": lists(nodes, batch.node_ids),
        "node_type": lists(nodes, batch.node_types),
        "node_features": lists(nodes * len(batch.feature_names), batch.features.ravel()),
        "source": lists(edges, batch.source),
        "target": lists(edges, batch.target),
        "weight": lists(edges, batch.weights),
        "edge_type": lists(edges, batch.edge_types),
    }
    kind = {"directed": batch.directed, "features": batch.feature_names}
    return pa.table(columns, metadata={"dygrace": json.dumps(kind)})


def from_table(table: pa.Table) -> GraphBatch:
    def flat(name: str) -> pa.Array:
        return table[name].combine_chunks().flatten()

    def offsets(name: str) -> np.ndarray:
        return offsets_of(pc.list_value_length(table[name]).to_numpy())

    kind = json.loads(table.schema.metadata[b"dygrace"])
    node_ids = flat("node_id")
    return GraphBatch(
        ids=table["graph_id"].combine_chunks(),
        labels=table["label"].combine_chunks(),
        node_offsets=offsets("node_id"),
        edge_offsets=offsets("source"),
        node_ids=node_ids,
        node_types=flat("node_type"),
        features=flat("node_features").to_numpy().reshape(len(node_ids), len(kind["features"])),
        source=flat("source").to_numpy(),
        target=flat("target").to_numpy(),
        weights=flat("weight").to_numpy(),
        edge_types=flat("edge_type"),
        directed=kind["directed"],
        feature_names=tuple(kind["features"]),
    )


def fingerprint(batch: GraphBatch) -> str:
    """A digest of the graphs and labels that does not depend on how Arrow or Parquet encode them."""
    digest = hashlib.sha256(json.dumps([batch.directed, batch.feature_names]).encode())
    for text in (batch.ids, batch.labels.fill_null(""), batch.node_ids, batch.node_types, batch.edge_types):
        digest.update(pc.binary_length(text).to_numpy())
        whole = pa.ListArray.from_arrays([0, len(text)], text)
        digest.update(pc.binary_join(whole, "")[0].as_buffer())
    features = np.where(np.isnan(batch.features), np.nan, batch.features)  # NaN has many bit patterns.
    for numbers in (
        batch.node_offsets,
        batch.edge_offsets,
        batch.source,
        batch.target,
        batch.weights,
        features,
    ):
        digest.update(numbers.tobytes())
    return digest.hexdigest()[:24]


def combined(fingerprints: Iterable[str]) -> str:
    """A snapshot's fingerprint, from those of its parts."""
    return hashlib.sha256("".join(fingerprints).encode()).hexdigest()[:24]
