"""Which graphs the page draws: those asked for, and a seeded sample that is followed through the snapshots."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.pipeline.folder import Run
from dygrace_ray.pipeline.tables import read_all
from dygrace_ray.report.explanation import unknown_graph
from dygrace_ray.report.rows import pieces, present

MOST_GRAPHS = 60
MOST_EXPLANATIONS = 400
MOST_SIZE = 300_000  # nodes plus edges of all sampled queries, at the run's mean size
MOST_STEPS = 100  # snapshots of one graph: its latest


def followed(run: Run, asked: Sequence[str]) -> dict[str, list[int]]:
    """The snapshot indices of each graph to draw. `asked` come first, and the least needed last."""
    candidates = list(dict.fromkeys([*asked, *_candidates(run)]))
    steps = defaultdict(list)
    for index in range(len(run.records)):
        for graph_id in present(run, index, candidates):
            steps[graph_id].append(index)
    if absent := [graph_id for graph_id in asked if graph_id not in steps]:
        raise unknown_graph(run, absent[0])
    parts = [part for index in range(len(run.records)) for part in run.snapshot(index).parts]
    mean_size = sum(part.size for part in parts) / sum(part.graphs for part in parts)
    room = min(MOST_EXPLANATIONS, MOST_SIZE / max(mean_size, 1))
    chosen = {graph_id: steps[graph_id][-MOST_STEPS:] for graph_id in asked}
    for graph_id in candidates[len(chosen) :]:
        if room > 0:
            chosen[graph_id] = steps[graph_id][-MOST_STEPS:]
            room -= len(chosen[graph_id])
    return chosen


def _candidates(run: Run) -> list[str]:
    """A graph from each class of each snapshot in turn, latest first. Edited graphs go before all others."""
    rng, ranked = np.random.default_rng(run.settings.seed), list[tuple[bool, int, int, str, str]]()
    for index, record in enumerate(run.records):
        table = read_all(run.shards("changes", index), ["graph_id", "graph_class"])
        tried = [ids for piece in pieces(run, "edits", index, ["graph_id"]) for ids in piece[0].chunks]
        edited = pc.is_in(table["graph_id"], pa.chunked_array(tried, pa.string())).to_numpy()
        for name in record.classes:
            own = pc.equal(table["graph_class"], name).to_numpy()
            for unedited, among in ((False, own & edited), (True, own & ~edited)):
                rows = rng.choice(np.flatnonzero(among), min(MOST_GRAPHS, among.sum()), replace=False)
                ids = table["graph_id"].take(rows).to_pylist()
                ranked += [(unedited, turn, -index, name, graph_id) for turn, graph_id in enumerate(ids)]
    return list(dict.fromkeys(entry[-1] for entry in sorted(ranked)))[:MOST_GRAPHS]
