"""The paper's protocol: cross-validation with labels hidden after the first snapshot, beside two baselines."""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.snapshot import Part, Snapshot
from dygrace_ray.pipeline.assessment import Assessment
from dygrace_ray.pipeline.context import Context
from dygrace_ray.pipeline.engine import InProcess
from dygrace_ray.pipeline.explain import explain_queries
from dygrace_ray.pipeline.labels import ask, read_labels
from dygrace_ray.pipeline.search import Assessed, Found, Searcher, plan_for
from dygrace_ray.pipeline.shards import gather
from dygrace_ray.pipeline.step import advance
from dygrace_ray.pipeline.tables import read_all
from dygrace_ray.search.alignment import shapes_of
from dygrace_ray.search.matching import matched_distances
from dygrace_ray.search.ranker import Ranker
from dygrace_ray.settings import Labels, Preset, Settings
from dygrace_ray.storage.manifest import Format

EVALUATION_FORMAT = Format("evaluation", 1)
METRICS = (
    "runtime",
    "correctness_at_1",
    "correctness_at_k",
    "sparsity_at_1",
    "sparsity_at_k",
    "distance_at_1",
    "distance_at_k",
    "oracle_calls",
    "explained",
)
METHODS = ("default", "paper", "random", "dce")
_UNUSED_RANKER = Ranker(0, 0, 0, 0, 0)

type Split = tuple[Snapshot, Snapshot]  # training graphs and test graphs, both with their true labels
type Pairs = pd.DataFrame  # graph_id, rank, counterfactual_id, distance


def evaluate(context: Context, snapshots: tuple[Snapshot, ...], folds: int, sample: int) -> pd.DataFrame:
    """Each metric's mean and deviation over the folds, by method and snapshot.

    At most `sample` graphs of a snapshot take part. An id is in the same fold in every snapshot.
    """
    if not 2 <= folds <= sample:
        raise InputError(f"--folds is {folds} and --sample is {sample}. Give from 2 folds to one a graph.")
    seed = context.settings.seed
    batches = {snapshot.name: _labelled_sample(context, snapshot, sample) for snapshot in snapshots}
    keys = np.unique(np.concatenate([_keys(batch.ids, seed) for batch in batches.values()]))
    fold_of = {name: np.searchsorted(keys, _keys(batch.ids, seed)) % folds for name, batch in batches.items()}
    first = snapshots[0].name
    for fold in range(folds):
        if len(batches[first].labels.filter(fold_of[first] != fold).unique()) < 2:
            raise InputError(
                f"Without fold {fold + 1}, snapshot {first} has fewer than two classes to train on. It needs "
                "several graphs of each: check its labels, or raise --sample."
            )
    calls = [
        (method, context.settings, batches, fold_of, fold) for method in METHODS for fold in range(folds)
    ]
    rows = pd.DataFrame([row for rows in context.map("folds", score_fold, calls) for row in rows])
    groups = rows.groupby(["method", "snapshot"], sort=False)[list(METRICS)]
    summary = groups.mean().join(groups.std(ddof=0).add_suffix("_std"))
    order = pd.MultiIndex.from_product([METHODS, list(batches)], names=["method", "snapshot"])
    return summary.reindex(order).reset_index()


def score_fold(
    method: str, settings: Settings, batches: dict[str, GraphBatch], fold_of: dict[str, np.ndarray], fold: int
) -> list[dict[str, object]]:
    splits = [
        (
            Snapshot.cut(name, batch.take(np.flatnonzero(~tested))),
            Snapshot.cut(name, batch.take(np.flatnonzero(tested))),
        )
        for name, batch in batches.items()
        if not (tested := fold_of[name] == fold).all()
    ]
    if method == "paper":
        settings = Settings.of(preset=Preset.PAPER, k=settings.k, seed=settings.seed)
    context = Context(InProcess(), replace(settings, labels=Labels.FIRST))
    explainers = {"default": _dygrace, "paper": _dygrace, "random": _random, "dce": _nearest_valid}
    rows, start = [], time.perf_counter()
    for (_, test), (pairs, calls) in zip(splits, explainers[method](context, splits), strict=True):
        about = {
            "method": method,
            "snapshot": test.name,
            "runtime": time.perf_counter() - start,
            "oracle_calls": calls,
        }
        if len(test):
            rows.append(about | measure(pairs, test.load(), batches[test.name]))
        start = time.perf_counter()
    return rows


def measure(pairs: Pairs, queries: GraphBatch, truth: GraphBatch) -> dict[str, float]:
    """An unexplained query counts against correctness, and is left out of distance and sparsity."""
    labels = pd.Series(truth.labels.to_pylist(), truth.ids.to_pylist())
    sizes = pd.Series(np.maximum(queries.sizes, 1), queries.ids.to_pylist())
    pairs = pairs.dropna(subset="counterfactual_id")
    pairs = pairs.assign(
        valid=labels[pairs.graph_id].to_numpy() != labels[pairs.counterfactual_id].to_numpy(),
        sparsity=pairs.distance / sizes[pairs.graph_id].to_numpy(),
    )
    figures = {"explained": pairs.graph_id.nunique() / len(queries)}
    for at, rows in (("1", pairs[pairs["rank"] == 1]), ("k", pairs)):
        by_query = rows.groupby("graph_id")
        figures[f"correctness_at_{at}"] = by_query.valid.any().sum() / len(queries)
        figures[f"sparsity_at_{at}"] = by_query.sparsity.mean().mean()
        figures[f"distance_at_{at}"] = by_query.distance.mean().mean()
    return figures


def id_keys(part: Part, seed: int) -> np.ndarray:
    return _keys(part.ids_and_labels()[0], seed)


def _keys(ids: pa.Array, seed: int) -> np.ndarray:
    return pd.util.hash_array(ids.to_numpy(zero_copy_only=False), hash_key=f"{seed:016d}")


def _labelled_sample(context: Context, snapshot: Snapshot, most: int) -> GraphBatch:
    """Chosen by id, so that the same graphs are followed through time."""
    keys = np.concatenate(
        context.map("sample", id_keys, [(part, context.settings.seed) for part in snapshot.parts])
    )
    positions = np.sort(np.argsort(keys, kind="stable")[:most])
    known = read_labels(context, snapshot, True, {})
    ask(context, known, positions, known.names)
    batch = gather(context, snapshot, positions).with_labels(known.labels(positions))
    if batch.labels.null_count:
        missing = batch.ids.filter(batch.labels.is_null())[0].as_py()
        raise InputError(
            f"Graph {missing!r} of snapshot {snapshot.name} has no label, and an evaluation needs every graph's "
            "true class. Import the labels, or give --oracle."
        )
    return batch


def _pairs(found: Found) -> Pairs:
    return read_all(found.explanations, ["graph_id", "rank", "counterfactual_id", "distance"]).to_pandas()


def _dygrace(context: Context, splits: list[Split]) -> Iterator[tuple[Pairs, int]]:
    state = None
    for train, test in splits:
        step = advance(context, state, train, {})
        state, unlabelled = step.state, Snapshot.cut(test.name, test.load().with_labels([None] * len(test)))
        found = next(explain_queries(context, state, step.assessed, [(unlabelled, None)]))
        yield _pairs(found), int(step.assessed.assessment.labelled.sum())


def _nearest_valid(context: Context, splits: list[Split]) -> Iterator[tuple[Pairs, int]]:
    for train, test in splits:
        known = [read_labels(context, snapshot, True, {}) for snapshot in (train, test)]
        classes = tuple(sorted({*known[0].names, *known[1].names}))
        candidates, queries = (
            Assessed(k.snapshot, Assessment.certain(k.among(classes), len(classes))) for k in known
        )
        found = Searcher(context, candidates, _UNUSED_RANKER).search(classes, queries=queries)
        yield _pairs(found), len(train) + len(test)


def _random(context: Context, splits: list[Split]) -> Iterator[tuple[Pairs, int]]:
    settings = context.settings
    rng = np.random.default_rng(settings.seed)
    for train, test in splits:
        candidates, queries, k = train.load(), test.load(), min(settings.k, len(train))
        rows = np.repeat(np.arange(len(test)), k)
        drawn = rng.random((len(test), len(train))).argsort()[:, :k].ravel()
        shapes = shapes_of(queries, settings.align), shapes_of(candidates, settings.align)
        pairs = {
            "graph_id": queries.ids.take(rows),
            "rank": np.tile(np.arange(1, k + 1), len(test)),
            "counterfactual_id": candidates.ids.take(drawn),
            "distance": matched_distances(
                *shapes, rows, drawn, plan_for(train, settings, _UNUSED_RANKER).effort
            ),
        }
        yield pa.table(pairs).to_pandas(), 0
