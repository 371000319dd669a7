import itertools
import time

import networkx as nx
import numpy as np
import pytest

from dygrace_ray.graphs.nx import from_networkx
from dygrace_ray.search.alignment import shapes_of
from dygrace_ray.search.matching import matched_distances, matching_plan
from dygrace_ray.settings import Align
from tests.samples import random_graphs


def distance_under(first, second, partners):
    """The definition: node i of `first` is paired with node `partners[i]` of `second`."""
    first = nx.relabel_nodes(first, {str(node): str(partner) for node, partner in enumerate(partners)})
    nodes = sum(first.nodes.get(node) != second.nodes.get(node) for node in {*first, *second})
    shared = [(first.edges[edge], second.edges[edge]) for edge in first.edges if second.has_edge(*edge)]
    changed = sum(ours.get(key) != theirs.get(key) for ours, theirs in shared for key in ("weight", "type"))
    return nodes + first.size() + second.size() - 2 * len(shared) + changed


@pytest.mark.parametrize("directed", [False, True])
def test_distances_lie_between_the_true_minimum_and_the_stored_order(directed):
    graphs = random_graphs(3, count=60, most_nodes=5, directed=directed, weighted=True, typed=True)
    shapes = shapes_of(from_networkx(graphs), Align.STORED)
    least, stored = [], []
    for first, second in zip(graphs[:30], graphs[30:], strict=True):
        orders = itertools.permutations(range(max(len(first), len(second))))
        distances = [distance_under(first, second, order) for order in orders]
        least.append(min(distances))
        stored.append(distances[0])
    found = matched_distances(shapes, shapes, np.arange(30), np.arange(30, 60), effort=4)
    assert (least <= found).all() and (found <= stored).all()
    assert (found == least).mean() >= 0.8


def test_a_distance_does_not_depend_on_the_other_pairs():
    graphs = random_graphs(4, count=30, weighted=True) + random_graphs(5, count=6, most_nodes=500)
    shapes = shapes_of(from_networkx(graphs), Align.MATCH)
    rows, others = np.random.default_rng(0).integers(36, size=(2, 150))
    rows.sort()
    alone = [
        matched_distances(shapes.take(rows[[pair]]), shapes.take(others[[pair]]), [0], [0])[0]
        for pair in range(150)
    ]
    assert matched_distances(shapes, shapes, rows, others).tolist() == alone
    assert len(matched_distances(shapes, shapes, rows[:0], others[:0])) == 0


def test_matching_halves_the_stored_distance_between_trees():
    trees = [nx.relabel_nodes(nx.random_labeled_tree(28, seed=seed), str) for seed in range(40)]
    shapes = shapes_of(from_networkx(trees), Align.STORED)
    stored = np.mean([distance_under(trees[row], trees[row + 20], range(28)) for row in range(20)])
    quick, careful = (
        matched_distances(shapes, shapes, np.arange(20), np.arange(20, 40), effort).mean()
        for effort in (1, 8)
    )
    assert careful < quick < stored / 2


def test_hubs_with_thousands_of_neighbours_take_no_quadratic_time():
    shapes = shapes_of(from_networkx([nx.star_graph(20_000), nx.wheel_graph(20_001)]), Align.STORED)
    matched_distances(shapes, shapes, [0], [0])
    start = time.process_time()
    assert matched_distances(shapes, shapes, [0, 1], [1, 0]).tolist() == [20_000, 20_000]
    assert time.process_time() - start < 0.3


def test_small_snapshots_get_more_work_for_each_graph():
    small, large = matching_plan(500, 28_000, 10), matching_plan(10**6, 56 * 10**6, 10)
    assert large == (12, 1) and small[0] > 12 and small[1] > 1
    assert matching_plan(0, 0, 1000)[0] > 1000
