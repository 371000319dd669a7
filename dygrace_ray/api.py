"""The Python API: the same pipeline as `dygrace run`, on graphs in memory."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import pandas as pd
import pyarrow as pa

from dygrace_ray.edits.options import EditOptions
from dygrace_ray.errors import InputError
from dygrace_ray.graphs.batch import GraphBatch, by_snapshot
from dygrace_ray.graphs.labels import label_text
from dygrace_ray.graphs.nx import from_networkx
from dygrace_ray.graphs.snapshot import Snapshot
from dygrace_ray.graphs.store import Store
from dygrace_ray.oracles.oracle import Oracle
from dygrace_ray.pipeline.context import Context
from dygrace_ray.pipeline.editing import edit_graphs
from dygrace_ray.pipeline.engine import Engine, InProcess
from dygrace_ray.pipeline.explain import explain_queries
from dygrace_ray.pipeline.history import History, load_history, save_history
from dygrace_ray.pipeline.process import Processed, process
from dygrace_ray.pipeline.run import check_oracle
from dygrace_ray.pipeline.search import Assessed
from dygrace_ray.pipeline.tables import assessment_from, read_all
from dygrace_ray.search.script import Script, pair_script
from dygrace_ray.settings import Settings
from dygrace_ray.storage.location import Location

# One snapshot: a `GraphBatch`, or a list of networkx graphs or of PyG `Data`.
# Several: a `Store`, what an importer yields, or a mapping from names to such snapshots, in time order.
type Graphs = GraphBatch | Sequence[Any] | Mapping[Any, Any] | Store | Iterator[Any]


class Explainer:
    """Finds each graph's nearest graphs of another class, snapshot after snapshot.

    `oracle` is a function from a list of networkx graphs to their classes, or a name as `--oracle` takes.
    `engine` is where the work runs: this process by default, or what `ray_engine()` yields.
    `settings` are `preset` and the fields of `Settings`, such as `k=5` or `verify=True`.
    """

    def __init__(self, oracle: Any = None, *, engine: Engine | None = None, **settings: Any) -> None:
        self.settings = Settings.of(**settings)
        self.oracle = None if oracle is None else Oracle.of(oracle)
        self.engine = engine or InProcess()
        self._history: History = []

    def fit(self, graphs: Graphs, labels: Sequence[Any] | None = None, *, snapshot: Any = None) -> Self:
        """Start afresh from a first snapshot, and go on through any later ones in `graphs`."""
        self._history = []
        return self._add(graphs, labels, snapshot)

    def update(self, graphs: Graphs, labels: Sequence[Any] | None = None, *, snapshot: Any = None) -> Self:
        """Take the next snapshots: test for drift, learn if that is called for, and explain their graphs."""
        self._index(None)
        return self._add(graphs, labels, snapshot)

    def explain(self, graphs: Graphs | None = None, *, snapshot: Any = None) -> pd.DataFrame:
        """The explanations of `snapshot`, by default the last, or of new `graphs` against its candidates.

        Changes no state and writes no file. The oracle is asked about new graphs only under `verify`.
        """
        assessed, done = self._assessed(snapshot)
        if graphs is None:
            return read_all(done.tables["explanations"]).to_pandas()
        context = Context(self.engine, self.settings, self.oracle if self.settings.verify else None)
        queries = [(each, None) for each in _snapshots(graphs, None, assessed.snapshot.name)]
        found = explain_queries(context, done.state, assessed, queries)
        return read_all([shard for each in found for shard in each.explanations]).to_pandas()

    def edit(
        self, graphs: GraphBatch | Sequence[Any] | None = None, *, snapshot: Any = None, **options: Any
    ) -> pd.DataFrame:
        """The few edits that change the class of each graph of `snapshot`, or of `graphs`, as in `RUN/edits`.

        `options` are those of `dygrace edit`, such as `max_edits=3` or `connected=True`.
        """
        assessed, done = self._assessed(snapshot)
        context, queries = Context(self.engine, self.settings, self.oracle), None
        if graphs is not None:
            queries = _batch(graphs, None)
            done.state.check_kind(Snapshot.cut("", queries))
        return edit_graphs(
            context, done.state.learned.model, assessed, EditOptions(**options), queries
        ).to_pandas()

    def script(self, graph_id: Any, counterfactual_id: Any, *, snapshot: Any = None) -> Script:
        """The node matching and the edits that turn one graph of `snapshot` into another."""
        graphs, done = self._history[self._index(snapshot)]
        pair = graphs.graph(str(graph_id)), graphs.graph(str(counterfactual_id))
        return pair_script(*pair, self.settings.align, done.record.effort)

    @property
    def explanations_(self) -> pd.DataFrame:
        """Every snapshot's explanations, as in `RUN/explanations`."""
        return self._table("explanations")

    @property
    def drift_(self) -> pd.DataFrame:
        """One row per snapshot, as in `RUN/drift`."""
        return self._table("drift")

    @property
    def changes_(self) -> pd.DataFrame:
        """Changed classes and stale counterfactuals, as in `RUN/changes`."""
        return self._table("changes")

    @property
    def errors_(self) -> pd.DataFrame:
        """Reconstruction errors and class probabilities, as in `RUN/errors`."""
        return self._table("errors")

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a run folder, which the commands read too, with the graphs in `path/store`."""
        self._index(None)
        save_history(Location.of(path), self._history, self.settings, self.oracle, overwrite)

    @classmethod
    def load(cls, path: str | os.PathLike[str], oracle: Any = None, *, engine: Engine | None = None) -> Self:
        """Read a saved explainer, or any run, into memory. The oracle is code, so it is given again."""
        explainer = cls(oracle, engine=engine)
        explainer.settings, explainer._history = load_history(Location.of(path))
        return explainer

    def _add(self, graphs: Graphs, labels: Sequence[Any] | None, name: Any) -> Self:
        check_oracle(self.settings, self.oracle)
        for snapshot in _snapshots(graphs, labels, str(len(self._history) if name is None else name)):
            if any(snapshot.name == seen.name for seen, _ in self._history):
                raise InputError(f"Snapshot {snapshot.name} has been explained already. Give it a new name.")
            previous = self._history[-1][1] if self._history else None
            context = Context(self.engine, self.settings, self.oracle)
            self._history.append((snapshot, process(context, previous, snapshot, {}, None)))
        return self

    def _assessed(self, name: Any) -> tuple[Assessed, Processed]:
        snapshot, done = self._history[self._index(name)]
        return Assessed(
            snapshot, assessment_from(done.tables["errors"], done.state.learned.model.classes)
        ), done

    def _index(self, name: Any) -> int:
        names = [snapshot.name for snapshot, _ in self._history]
        if not names:
            raise InputError("This explainer has seen no graphs. Call fit first.")
        if name is not None and str(name) not in names:
            raise InputError(f"There is no snapshot {name!r}. There are {names[0]} to {names[-1]}.")
        return -1 if name is None else names.index(str(name))

    def _table(self, name: str) -> pd.DataFrame:
        self._index(None)
        return read_all([shard for _, done in self._history for shard in done.tables[name]]).to_pandas()


def _snapshots(graphs: Graphs, labels: Sequence[Any] | None, name: str) -> list[Snapshot]:
    if isinstance(graphs, Iterator):
        items = list(graphs)
        graphs = by_snapshot(items) if items and isinstance(items[0], tuple) else items
    if not isinstance(graphs, Store | Mapping):
        return [Snapshot.of(name, _batch(graphs, labels))]
    if labels is not None:
        raise InputError("`labels` goes with one snapshot. With several, let the graphs carry their labels.")
    if isinstance(graphs, Store):
        return list(graphs.snapshots)
    return [Snapshot.of(str(key), _batch(value, None)) for key, value in graphs.items()]


def _batch(graphs: GraphBatch | Sequence[Any], labels: Sequence[Any] | None) -> GraphBatch:
    if isinstance(graphs, str | os.PathLike) or hasattr(graphs, "edge_index") or hasattr(graphs, "adj"):
        raise InputError(f"Got one {type(graphs).__name__}. Give a list of graphs, or Store.open(path).")
    if not len(graphs):
        raise InputError("A snapshot needs at least one graph.")
    if not isinstance(graphs, GraphBatch):
        if hasattr(graphs[0], "edge_index"):
            from dygrace_ray.model.pyg import from_pyg

            graphs = from_pyg(graphs)
        else:
            graphs = from_networkx(graphs)
    if labels is None:
        return graphs
    if len(labels) != len(graphs):
        raise InputError(
            f"Got {len(graphs)} graphs and {len(labels)} labels. Give one each, None if unknown."
        )
    return replace(graphs, labels=pa.array([label_text(label) for label in labels], pa.string()))
