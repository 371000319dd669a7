"""The features, kernels and calibration, each against a plain reference."""

import networkx as nx
import numpy as np
import pytest
import torch

from dygrace_ray.graphs.nx import from_networkx
from dygrace_ray.model import structure
from dygrace_ray.model.calibration import SHARPNESS, Calibration
from dygrace_ray.model.cuts import Rule
from dygrace_ray.model.decoders import Graphs, inner_product_residual, sampled_residual
from dygrace_ray.model.encoding import Encoding, Range, Scale
from dygrace_ray.model.features import MOST_NODE_TYPES, Vocabulary, describe
from dygrace_ray.model.loss import FIRM_ANCHOR, OWN_CLASS, Loss
from dygrace_ray.model.member import WEIGHT_DECAY, Adam
from dygrace_ray.model.network import build, repeatable
from dygrace_ray.model.state import Architecture
from dygrace_ray.settings import Settings
from tests.samples import random_batch, random_graphs

CPU = torch.device("cpu")


def inputs_of(batch):
    vocabulary = Vocabulary.of(batch)
    features = describe(batch, vocabulary)
    cuts = Rule(features.graphs, np.arange(len(batch)) % 2, np.ones(len(batch))).cuts
    scales = Scale.of(features.nodes), Scale.of(features.graphs)
    return Encoding(vocabulary, *scales, Range.of(features.graphs), cuts).inputs(features)


def shaken_network(inputs):
    with repeatable(0):
        network = build(
            Architecture.of(Settings()), (inputs.nodes.shape[1], inputs.graphs.shape[1]), None, "cpu"
        )
        for parameter in network.parameters():
            parameter.data += 0.05 * torch.randn_like(parameter)
    return network


@pytest.mark.parametrize("directed", [False, True])
def test_node_measures_match_networkx(directed):
    graphs = random_graphs(1, directed=directed, weighted=True) + random_graphs(2, 4, 150, directed, True)
    batch = from_networkx(graphs)
    table = structure.measure(batch, *[batch.weights.astype(np.float32)] * 2)[1]
    for row, graph in enumerate(graphs):
        edges = [(u, v, w) for u, v, w in graph.edges(data="weight") if u != v]
        simple = nx.empty_graph(graph)
        simple.add_edges_from(edge[:2] for edge in edges)
        hops = dict(nx.all_pairs_shortest_path_length(simple))
        expected = {
            "degree": dict(simple.degree),
            "triangles": nx.triangles(simple),
            "clustering": nx.clustering(simple),
            "core": nx.core_number(simple),
            "component size": {node: len(hops[node]) for node in graph},
            "eccentricity": {node: max(hops[node].values()) for node in graph},
            "strength": {node: sum(w for *ends, w in edges if node in ends) for node in graph},
            "negative edges": {node: sum(w < 0 for *ends, w in edges if node in ends) for node in graph},
            "loop": {node: graph.has_edge(node, node) for node in graph},
            "in-degree": {node: directed * sum(v == node for _, v, _ in edges) for node in graph},
        }
        own = slice(*batch.node_offsets[row : row + 2])
        for name, values in expected.items():
            wanted = [values[node] for node in batch.node_ids[own].to_pylist()]
            np.testing.assert_allclose(
                table[structure.NODE_MEASURES.index(name), own], wanted, 1e-6, err_msg=name
            )


def test_graph_features_ignore_node_numbering():
    graphs = random_graphs(3, most_nodes=20, weighted=True, typed=True)
    rng = np.random.default_rng(0)
    renamed = []
    for graph in graphs:
        shuffled = nx.empty_graph(rng.permutation(len(graph)).astype(str).tolist())
        shuffled.update(
            nx.relabel_nodes(graph, dict(zip(graph, rng.permutation(list(graph)).tolist(), strict=True)))
        )
        renamed.append(shuffled)
    first, second = from_networkx(graphs), from_networkx(renamed)
    assert not np.array_equal(first.target, second.target)
    vocabulary = Vocabulary.of(first)
    assert vocabulary == Vocabulary.of(second)
    np.testing.assert_allclose(
        describe(first, vocabulary).graphs, describe(second, vocabulary).graphs, atol=1e-5
    )


def test_vocabulary_is_bounded():
    graph = nx.path_graph(6000)
    nx.set_node_attributes(graph, {node: f"t{node // 3}" for node in graph}, "type")
    assert len(Vocabulary.of(from_networkx([graph])).node_types) == MOST_NODE_TYPES


@pytest.mark.parametrize("directed", [False, True])
def test_residuals_equal_the_dense_error(directed):
    batch = random_batch(4, directed=directed, weighted=True)
    graphs = Graphs(inputs_of(batch), CPU)
    z = torch.tensor(np.random.default_rng(0).normal(size=(len(graphs.nodes), 11)), dtype=torch.float32)
    expected, asymmetry = [], []
    for row in range(len(batch)):
        one, own = batch.take([row]), z[slice(*batch.node_offsets[row : row + 2])].numpy()
        a = np.zeros((len(own), len(own)))
        a[one.source, one.target] = np.sign(one.weights) * np.log2(1 + np.abs(one.weights))
        np.fill_diagonal(a, 0)
        a = a if directed else a + a.T
        expected.append(np.square(own @ own.T - a).sum())
        asymmetry.append(np.square((a - a.T) / 2).sum())
    np.testing.assert_allclose(inner_product_residual(z, graphs), expected, rtol=1e-4)
    sampled = sampled_residual(lambda z, pairs: (z[pairs[0]] * z[pairs[1]]).sum(1), z, graphs)
    np.testing.assert_allclose(sampled.numpy() + asymmetry, expected, rtol=1e-4)


def test_taking_inputs_equals_taking_graphs():
    batch, rows = random_batch(5, weighted=True), np.array([7, 0, 7, 29, 3])
    taken, expected = inputs_of(batch).take(rows), inputs_of(batch.take(rows))
    for name in ("offsets", "starts", "neighbours", "values", "norms", "energy"):
        np.testing.assert_array_equal(getattr(taken, name), getattr(expected, name))


def test_kernels_equal_plain_torch_with_gradients():
    graphs = [*random_graphs(6, most_nodes=40, directed=True, weighted=True, typed=True), nx.DiGraph()]
    inputs = inputs_of(from_networkx(graphs))
    network = shaken_network(inputs)
    results = []
    for path in (network.forward, network.plain):
        logs = path(inputs)
        loss = (logs * torch.linspace(-1, 1, logs.numel()).view(logs.shape)).sum()
        results.append([logs, *torch.autograd.grad(loss, list(network.parameters()))])
    assert "Fused" in results[0][0].grad_fn.name()
    for fused, plain in zip(*results, strict=True):
        torch.testing.assert_close(fused, plain, rtol=1e-3, atol=1e-4)


def test_the_default_autoencoder_equals_one_from_pyg_layers():
    from benchmarks.autoencoders import PlainAutoencoder, pyg_batch

    inputs = inputs_of(random_batch(7, most_nodes=20, weighted=True, typed=True))
    network = shaken_network(inputs)
    torch.testing.assert_close(
        network(inputs), PlainAutoencoder(network)(pyg_batch(inputs)), rtol=1e-4, atol=1e-4
    )


def test_adam_equals_torchs():
    ours, theirs = (torch.nn.Parameter(torch.linspace(-2, 3, 6).view(2, 3)) for _ in range(2))
    adam, reference = Adam([ours]), torch.optim.AdamW([theirs], 0.1, (0.9, 0.99), weight_decay=WEIGHT_DECAY)
    for _ in range(20):
        adam.step(ours**4, torch.ones(2, 3), 0.1)
        reference.zero_grad()
        (theirs**4).sum().backward()
        torch.nn.utils.clip_grad_norm_([theirs], 1)
        reference.step()
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)


def test_loss_gradient_equals_autograds():
    rng = np.random.default_rng(0)
    outputs = torch.tensor(rng.normal(size=(3, 2, 8)), requires_grad=True)
    targets, depths = rng.integers(3, size=8), rng.random(8)
    own = torch.nn.functional.one_hot(torch.tensor(targets), 3).T
    loss = torch.nn.functional.cross_entropy(-SHARPNESS * outputs.sum(1).T, torch.tensor(targets))
    anchors = (1 - 2 * own) * torch.tensor(1 + depths)
    (
        loss + (OWN_CLASS * own * outputs[:, 0] + FIRM_ANCHOR * (outputs[:, 1] - anchors) ** 2).sum() / 8
    ).backward()
    found = Loss(targets, True, depths).gradient(outputs.detach().numpy(), np.arange(8))
    np.testing.assert_allclose(found, outputs.grad, atol=1e-7)


def test_calibration_recovers_the_true_sharpness():
    rng = np.random.default_rng(0)
    logs = rng.normal(size=(3000, 2)) * 3
    targets = (rng.random(3000) < 1 / (1 + np.exp(0.5 * (logs[:, 1] - logs[:, 0])))).astype(int)
    assert Calibration.of(logs, targets, np.ones(3000), np.ones(2)).sharpness == pytest.approx(0.5, rel=0.2)


@pytest.mark.parametrize(("count", "low", "high"), [(0, 0.5, 0.8), (8, 0.85, 0.96), (100, 0.98, 0.998)])
def test_perfect_separation_earns_confidence_by_its_size(count, low, high):
    targets = np.arange(count) % 2
    calibration = Calibration.of(20 * np.eye(2)[1 - targets], targets, np.ones(count), np.ones(2))
    assert low < calibration.probabilities(np.array([[1, 1e9]]))[0, 0] < high
