"""Fitting, scoring, saving and plugging in, through the names that the pipeline uses."""

import pickle
import subprocess
import sys
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch

from dygrace_ray.errors import DygraceError, InputError
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.nx import from_networkx
from dygrace_ray.graphs.tree_cycles import tree_cycles
from dygrace_ray.model.member import Member
from dygrace_ray.model.scoring import score
from dygrace_ray.model.state import TENSORS, Model
from dygrace_ray.model.team import LocalTeam, StateLost
from dygrace_ray.model.training import fit
from dygrace_ray.settings import Settings
from dygrace_ray.storage.location import Location
from tests.samples import random_batch, random_graphs

QUICK = Settings(epochs=2)
PARTS = """
import torch
from torch_geometric.nn import InnerProductDecoder, SAGEConv

class Encoder(torch.nn.Module):
    def __init__(self, in_channels: KnownToTypeCheckersOnly, out_channels):
        super().__init__()
        self.conv, self.norm = SAGEConv(in_channels, out_channels), torch.nn.BatchNorm1d(out_channels)

    def forward(self, x, edge_index):
        return torch.dropout(self.norm(self.conv(x, edge_index)), 0.1, self.training)

class Flat(Encoder):
    def forward(self, x, edge_index):
        return x.sum(1)

class Infinite(Encoder):
    def forward(self, x, edge_index):
        return self.conv(x, edge_index) / 0

lazy = SAGEConv(-1, 4)
raises = lambda columns: SAGEConv(columns + 1, 4)
number = lambda: 3
"""


def trees(count, seed=0, **options):
    return GraphBatch.concat([batch for _, batch in tree_cycles(count, 1, seed, **options)])


def fitted(batch, settings=None, team=None, **options):
    options.setdefault("held_out", np.arange(len(batch)) % 5 == 4)
    return fit(team or LocalTeam(), batch, settings or Settings(), seed=0, **options)


def accuracy(model, batch):
    return np.mean(np.array(model.classes)[score(model, batch).errors.argmin(1)] == batch.labels.to_pylist())


def same_weights(first, second):
    pairs = zip(first.weights, second.weights, strict=True)
    return all(np.array_equal(a[name], b[name]) for a, b in pairs for name in a)


@pytest.fixture(scope="module")
def model():
    return fitted(trees(400))


@pytest.fixture
def parts(tmp_path):
    (tmp_path / "parts.py").write_text(PARTS)
    return f"{tmp_path}/parts.py"


def test_tree_cycles_are_told_apart_with_honest_confidence(model):
    later = trees(1000, 1)
    errors, novelty, support = score(model, later)
    probabilities = model.probabilities(errors)
    assert accuracy(model, later) >= 0.995
    assert 0.97 < probabilities.max(1).mean() < 1
    np.testing.assert_allclose(probabilities.sum(1), 1)
    np.testing.assert_array_equal(probabilities.argmax(1), errors.argmin(1))
    assert np.mean(novelty > 1) <= 0.01
    assert model.forest is None and (support == 1).all()


def test_growth_moves_the_errors_and_not_the_classes(model):
    grown = trees(300, 1, nodes=31)
    assert accuracy(model, grown) >= 0.99
    assert np.median(score(model, grown).errors.min(1)) > np.quantile(
        score(model, trees(300, 1)).errors.min(1), 0.7
    )
    assert score(model, trees(20, 1, nodes=80)).novelty.min() > 1


def test_a_rare_class_is_learned():
    assert accuracy(fitted(trees(300, cycle_share=0.04)), trees(300, 1)) >= 0.99


def test_several_classes_by_a_typed_rule():
    graphs = random_graphs(0, 800, 14, typed=True)
    batch = from_networkx(graphs, [min(3, sum(t == "N" for _, t in g.nodes(data="type"))) for g in graphs])
    model = fitted(batch.take(range(500)))
    assert model.classes == ("0", "1", "2", "3")
    assert accuracy(model, batch.take(range(500, 800))) >= 0.99


def test_a_pattern_that_no_feature_counts_is_learned_by_the_layers():
    graphs = random_graphs(1, 1200, 14, typed=True)

    def between(graph, node):
        return {graph.nodes[other]["type"] for other in graph[node] if other != node} >= {"C", "O"}

    labels = [any(t == "N" and between(g, node) for node, t in g.nodes(data="type")) for g in graphs]
    batch = from_networkx(graphs, labels)
    model = fitted(batch.take(range(800)))
    assert np.isinf(model.encoding.cuts.gaps).all()
    assert accuracy(model, batch.take(range(800, 1200))) >= 0.93


def test_fifty_heavy_labels_overrule_an_old_rule():
    batch = random_batch(2, count=800, most_nodes=20, weighted=True)
    old = batch.take(range(300)).with_labels([str(n > 10) for n in batch.node_counts[:300]])
    new = batch.with_labels([str(n > 8) for n in batch.edge_counts])
    memory = GraphBatch.concat([old, new.take(range(300, 350))])
    tuned = fitted(memory, weights=np.repeat([0.05, 1], [300, 50]), start=fitted(old))
    assert accuracy(tuned, new.take(range(350, 800))) >= 0.95


def test_a_new_class_means_a_fresh_fit(model):
    batch = trees(60).with_labels(["0", "2"] * 30)
    assert fitted(batch, QUICK, start=model).classes == ("0", "1", "2")


def test_an_untested_update_keeps_its_calibration(model):
    tuned = fitted(trees(60), QUICK, held_out=np.zeros(60, bool), start=model)
    assert tuned.calibration.doubt == model.calibration.doubt
    assert not same_weights(tuned, model)


def test_two_graphs_are_enough_and_earn_little_confidence():
    batch = from_networkx([nx.path_graph(5), nx.complete_graph(4)], ["a", "b"])
    model = fitted(batch)
    assert accuracy(model, batch) == 1
    assert model.probabilities(score(model, batch).errors).max() <= 0.8


def test_held_out_graphs_are_never_trained_on():
    batch, held = trees(100), np.arange(100) >= 80
    other = GraphBatch.concat([batch.take(range(80)), trees(20, 5, nodes=40)])
    assert same_weights(fitted(batch, QUICK, held_out=held), fitted(other, QUICK, held_out=held))


@pytest.mark.parametrize("directed", [False, True])
def test_awkward_graphs_train_and_score(model, directed):
    graphs = [nx.Graph(), nx.empty_graph(1), nx.empty_graph(7), nx.Graph([(0, 0)]), nx.star_graph(5000)]
    for weight in (0.0, -3.0, 1e300, -1e300, 1e-300):
        graphs.append(nx.complete_graph(4))
        nx.set_edge_attributes(graphs[-1], weight, "weight")
        nx.set_node_attributes(graphs[-1], {0: weight, 1: np.nan}, "mass")
        nx.set_node_attributes(graphs[-1], f"type {weight}", "type")
    batch = from_networkx([g.to_directed() if directed else g for g in graphs], [0, 1] * 5)
    for scorer in (model, fitted(batch, QUICK)):
        errors, novelty, _ = score(scorer, batch)
        assert errors.dtype == novelty.dtype == np.float32
        assert np.isfinite(errors).all() and errors.min() > 0 and np.isfinite(novelty).all()
    assert score(model, batch).novelty.min() > 1
    assert score(model, batch.take([])).errors.shape == (0, 2)


def test_graphs_without_nodes_train():
    batch = from_networkx([nx.Graph(), nx.Graph()], [0, 1])
    assert np.isfinite(score(fitted(batch, QUICK), batch).errors).all()


def test_a_graphs_errors_do_not_depend_on_its_batch(model):
    batch = GraphBatch.concat([trees(600), random_batch(3, weighted=True)])
    whole, order = score(model, batch).errors, np.random.default_rng(0).permutation(len(batch))
    np.testing.assert_array_equal(score(model, batch.take(order)).errors, whole[order])
    for row in order[:40]:
        np.testing.assert_array_equal(score(model, batch.take([row])).errors[0], whole[row])


def test_torchs_settings_neither_matter_nor_change():
    first, threads = fitted(trees(100), QUICK), torch.get_num_threads()
    torch.set_num_threads(3)
    state = torch.manual_seed(5).get_state()
    try:
        with torch.no_grad():
            second = fitted(trees(100), QUICK)
        score(second, trees(10))
        assert torch.get_num_threads() == 3 and torch.equal(torch.get_rng_state(), state)
    finally:
        torch.set_num_threads(threads)
    assert same_weights(first, second)


class RestartingTeam(LocalTeam):
    def __init__(self, restarts):
        super().__init__()
        self.restarts = restarts

    def call(self, method, arguments):
        if self.restarts and method == "step" and arguments[0][1] == 3:
            self.members[1], self.restarts = Member(), self.restarts - 1
        return super().call(method, arguments)


def test_a_restarted_member_changes_nothing():
    batch = trees(100)
    assert same_weights(fitted(batch, QUICK), fitted(batch, QUICK, RestartingTeam(2)))
    with pytest.raises(StateLost):
        fitted(batch, QUICK, RestartingTeam(100))


def test_saving_and_pickling_keep_every_bit(model, tmp_path):
    batch = trees(50, 1)
    model.save(Location.of(tmp_path))
    for copy in (Model.load(Location.of(tmp_path)), pickle.loads(pickle.dumps(model))):
        assert (copy.classes, copy.calibration) == (model.classes, model.calibration)
        np.testing.assert_array_equal(
            np.column_stack(score(copy, batch)), np.column_stack(score(model, batch))
        )


@pytest.mark.parametrize("name", [TENSORS, "_dygrace_model.json"])
def test_a_truncated_file_is_named(model, tmp_path, name):
    model.save(Location.of(tmp_path))
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-9])
    with pytest.raises(DygraceError, match=name):
        Model.load(Location.of(tmp_path))


def test_the_driver_needs_no_torch_and_the_workers_no_pyg():
    code = """import sys, dygrace_ray.model.training
assert "torch" not in sys.modules
import dygrace_ray.model.member
assert "torch_geometric" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_papers_autoencoders_learn_their_own_class_and_then_each_other():
    batch, settings = trees(100), Settings.of(preset="paper", epochs=1)
    barely, model = fitted(batch, settings), fitted(batch, replace(settings, epochs=30))
    own = np.arange(100), np.array(batch.labels.to_pylist(), int)
    assert score(model, batch).errors[own].mean() < 0.8 * score(barely, batch).errors[own].mean()
    assert {value.shape[0] for value in model.weights[0].values()} == {8}
    assert model.calibration.offsets == (0, 0)
    tuned = fitted(batch, replace(settings, epochs=60, learning_rate=0.02), start=model)
    assert accuracy(tuned, batch) >= max(0.9, accuracy(model, batch))


@pytest.mark.parametrize(
    "chosen", [{"encoder": "Encoder"}, {"encoder": "lazy"}, {"decoder": "InnerProductDecoder"}]
)
def test_users_parts_train_and_are_saved(parts, tmp_path, chosen):
    settings = Settings(epochs=15, **{role: f"{parts}:{name}" for role, name in chosen.items()})
    model, later = fitted(trees(100), settings), trees(100, 1)
    assert accuracy(model, later) >= 0.95
    model.save(Location.of(tmp_path / "model"))
    loaded = Model.load(Location.of(tmp_path / "model"))
    np.testing.assert_array_equal(score(loaded, later).errors, score(model, later).errors)


@pytest.mark.parametrize("name", ["Flat", "Infinite", "raises", "number"])
def test_a_faulty_encoder_is_named(parts, name):
    with pytest.raises(InputError, match=f"encoder .*parts.py:{name} failed"):
        fitted(trees(20), Settings(encoder=f"{parts}:{name}"))


def test_a_misspelt_encoder_lists_the_choices():
    with pytest.raises(InputError, match="default, paper"):
        fitted(trees(20), Settings(encoder="papre"))
