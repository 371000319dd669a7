"""The rows of the graphs, nodes and edges tables in one schema, and the graphs that they describe."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.ragged import offsets_of
from dygrace_ray.importers.codes import FLOAT_TWINS, float_twins, ranked
from dygrace_ray.importers.grouping import by_graph
from dygrace_ray.importers.options import DateOrder
from dygrace_ray.importers.rows import MISSING, is_blank, mask, note

GRAPH, NODE, EDGE = range(3)
_SCHEMA = pa.schema(
    {
        "kind": pa.int8(),
        "row": pa.int64(),
        "snapshot": pa.string(),
        "graph": pa.string(),
        "source": pa.string(),  # or a node's id
        "target": pa.string(),
        "type": pa.string(),  # or a graph's label
        "weight": pa.float64(),
        "features": pa.binary(),  # float64 values, end to end
    }
)


def records(kind: int, row: np.ndarray, features: np.ndarray | None = None, **columns: Any) -> pa.Table:
    columns |= {"kind": np.full(len(row), kind, np.int8), "row": row}
    if features is not None and features.size:
        data = [None, pa.py_buffer(np.ascontiguousarray(features, np.float64))]
        columns["features"] = pa.Array.from_buffers(pa.binary(8 * features.shape[1]), len(row), data)
    filled = [columns.get(column.name, pa.nulls(len(row), column.type)) for column in _SCHEMA]
    return pa.table(filled, _SCHEMA.names).cast(_SCHEMA)


@dataclass
class Assembler:
    """Builds graphs from records, and refuses records that contradict each other."""

    origins: dict[int, str]  # the file of each kind of record that was given
    feature_names: tuple[str, ...] = ()
    directed: bool = False
    keep_empty: bool = False
    _doubts: Counter[str] = field(default_factory=Counter)
    _classes: set[str] = field(default_factory=set)

    def stream(
        self, blocks: Iterable[tuple[int, pa.Table]], date_order: DateOrder | None = None
    ) -> Iterator[tuple[str, GraphBatch]]:
        named = ((self.origins[kind], block) for kind, block in blocks)
        for snapshot, table in by_graph(named, date_order):
            yield snapshot, self._graphs(snapshot, table.combine_chunks().to_batches()[0])
        for doubt, count in (+self._doubts).items():
            note(f"Note: {doubt} ({count:,} in all).")
        folded = Counter(name.casefold() for name in self._classes)
        if odd := sorted(
            name for name in self._classes if name.casefold() in MISSING or folded[name.casefold()] > 1
        ):
            note(
                f"Note: each of the labels {odd[:10]} is a class. Spell a class one way, and an unknown one blank."
            )

    def _graphs(self, snapshot: str, table: pa.RecordBatch) -> GraphBatch:
        encoded = table["graph"].dictionary_encode()
        ids, count = encoded.dictionary, len(encoded.dictionary)
        table = table.append_column("owner", encoded.indices.cast(pa.int64()))
        graphs, nodes, edges = (table.filter(pc.equal(table["kind"], kind)) for kind in (GRAPH, NODE, EDGE))

        mentions, names = ranked(pa.concat_arrays([nodes["source"], edges["source"], edges["target"]]))
        owners = np.concatenate([part["owner"].to_numpy() for part in (nodes, edges, edges)])
        keys, node_at = np.unique(owners << 32 | mentions, return_inverse=True)
        listed, source, target = np.split(node_at, [len(nodes), len(nodes) + len(edges)])
        node_offsets = offsets_of(np.bincount(keys >> 32, minlength=count))
        if not self.directed:
            source, target = np.minimum(source, target), np.maximum(source, target)
        edge_keys, edge_at = np.unique(source << 32 | target, return_inverse=True)
        edge_owners = keys[edge_keys >> 32] >> 32

        def settled(part: pa.RecordBatch, at: np.ndarray, size: int, column: str) -> pa.Array:
            return self._settled(snapshot, part, at, size, column)

        self._check_listed(snapshot, graphs, np.diff(node_offsets))
        graphs = graphs.filter(~is_blank(graphs["type"]))
        labels = settled(graphs, graphs["owner"].to_numpy(), count, "type")
        self._doubts[FLOAT_TWINS] += float_twins(names)
        self._classes.update(labels.unique().drop_null().to_pylist())
        node_types = settled(nodes, listed, len(keys), "type")
        if NODE in self.origins and (self.feature_names or not is_blank(nodes["type"]).all()):
            doubt = f"nodes with edges are not in {self.origins[NODE]}, so they have no type or features"
            self._doubts[doubt] += node_types.null_count
        features = np.full((len(keys), len(self.feature_names)), np.nan)
        if self.feature_names and len(nodes):
            packed = settled(nodes, listed, len(keys), "features")
            known = mask(packed.is_valid())
            values = np.frombuffer(packed.buffers()[2], count=known.sum() * features.shape[1])
            features[known] = values.reshape(-1, features.shape[1])
        return GraphBatch(
            ids=ids,
            labels=labels,
            node_offsets=node_offsets,
            edge_offsets=offsets_of(np.bincount(edge_owners, minlength=count)),
            node_ids=names.take(keys & 0xFFFFFFFF),
            node_types=node_types.fill_null(""),
            features=features,
            source=((edge_keys >> 32) - node_offsets[edge_owners]).astype(np.int32),
            target=((edge_keys & 0xFFFFFFFF) - node_offsets[edge_owners]).astype(np.int32),
            weights=settled(edges, edge_at, len(edge_keys), "weight").to_numpy(),
            edge_types=settled(edges, edge_at, len(edge_keys), "type"),
            directed=self.directed,
            feature_names=self.feature_names,
        )

    def _settled(
        self, snapshot: str, part: pa.RecordBatch, at: np.ndarray, size: int, column: str
    ) -> pa.Array:
        """The value of each of `size` items, given the item that each record is `at`. Null where none is."""
        chosen = np.full(size, -1)
        chosen[at] = np.arange(len(at))
        values = part[column].take(pa.array(chosen, mask=chosen < 0))
        if size - values.null_count < len(at):
            differ = mask(pc.not_equal(values.take(at), part[column]))
            if differ.any():
                pair = part.take([differ.argmax(), chosen[at[differ.argmax()]]]).sort_by("row")
                raise self._contradiction(snapshot, column, *pair.to_pylist())
        return values

    def _contradiction(self, snapshot: str, column: str, a: dict[str, Any], b: dict[str, Any]) -> InputError:
        what, mend = f"graph {a['graph']!r} in snapshot {snapshot}", "Keep one of the rows."
        if a["kind"] == NODE:
            what = f"node {a['source']!r} of {what}"
        elif a["kind"] == EDGE:
            what = f"the edge {a['source']!r}–{a['target']!r} of {what}"
            if a["source"] != b["source"]:
                mend = "Keep one of the rows, or give --directed if the two directions are different edges."
        name = {"type": "labels" if a["kind"] == GRAPH else "types", "weight": "weights"}
        show: Callable[[Any], Any] = (
            (lambda data: np.frombuffer(data).tolist()) if column == "features" else repr
        )
        return InputError(
            f"{self.origins[a['kind']]}, rows {a['row']} and {b['row']}: {what} has two "
            f"{name.get(column, 'sets of features')}, {show(a[column])} and {show(b[column])}. {mend}"
        )

    def _check_listed(self, snapshot: str, graphs: pa.RecordBatch, node_counts: np.ndarray) -> None:
        empty = graphs.filter(node_counts[graphs["owner"].to_numpy()] == 0)
        if self.keep_empty or not len(empty):
            return
        for record in empty.filter(~is_blank(empty["type"])).sort_by("row")[:1].to_pylist():
            raise InputError(
                f"{self.origins[GRAPH]}, row {record['row']}: a label for an unknown graph, "
                f"{record['graph']!r} in snapshot {snapshot}, which has no edges and no nodes. Correct or "
                "remove the row. If the graph is real, list its nodes with --nodes, or give --keep-empty."
            )
        self._doubts[f"graphs in {self.origins[GRAPH]} have no edges and no nodes"] += len(empty)
