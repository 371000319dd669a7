"""The default autoencoders against the same model built from PyG's layers, on one core.

The baseline gets its batches ready-made, outside the timing. Both sides get the same features.
"""

import copy
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GCNConv, global_add_pool
from torch_geometric.utils import to_dense_adj, to_dense_batch

from benchmarks.harness import Row, best_seconds
from dygrace_ray.graphs.ragged import owners
from dygrace_ray.graphs.tree_cycles import tree_cycles
from dygrace_ray.model.calibration import SHARPNESS
from dygrace_ray.model.encoding import Inputs
from dygrace_ray.model.features import describe
from dygrace_ray.model.loss import LOOSE_ANCHOR, OWN_CLASS, Loss
from dygrace_ray.model.member import WEIGHT_DECAY
from dygrace_ray.model.network import Autoencoder, build, repeatable
from dygrace_ray.model.scoring import score
from dygrace_ray.model.state import Model
from dygrace_ray.model.team import Lesson, LocalTeam
from dygrace_ray.model.training import fit, teach
from dygrace_ray.settings import Settings

GRAPHS = 4096
SCORING_BATCH = 256
STEPS, TRAINING_BATCH, RATE = 100, 32, 1e-3
CHECKED_STEPS = 10
TARGET = 3.0


class PlainAutoencoder(nn.Module):
    """PyG's version of an `Autoencoder`, with its weights."""

    def __init__(self, ours: Autoencoder) -> None:
        super().__init__()
        self.convolutions, self.roots = nn.ModuleList(), nn.ModuleList()
        for weight, bias in zip(ours.encoder.layers, ours.encoder.biases, strict=True):
            passed, own = (half.detach().T.clone() for half in weight.chunk(2, dim=1))
            convolution = GCNConv(len(weight), len(bias), add_self_loops=False)
            convolution.load_state_dict({"lin.weight": passed, "bias": bias})
            root = nn.Linear(len(weight), len(bias), bias=False)
            root.load_state_dict({"weight": own})
            self.convolutions.append(convolution)
            self.roots.append(root)
        self.latent = nn.Parameter(ours.encoder.latent.detach().clone())
        self.precision = copy.deepcopy(ours.precision)

    def forward(self, batch: Batch) -> Tensor:
        states, sums = batch.x, []
        for convolution, root in zip(self.convolutions, self.roots, strict=True):
            states = (convolution(states, batch.edge_index) + root(states)).relu()
            sums.append(global_add_pool(states, batch.batch, len(batch)))
        z, _ = to_dense_batch(states @ self.latent, batch.batch, batch_size=len(batch))
        residual = (z @ z.transpose(1, 2) - batch.adjacency).square().sum((1, 2))
        precision = self.precision(torch.cat(sums, dim=1), batch.factors, batch.context)
        return torch.stack([residual.log1p(), precision]).double()


def pyg_batch(inputs: Inputs) -> Batch:
    """Undirected graphs, with the dense adjacency that is quickest to compare with while they are small."""
    graphs = []
    for row in range(len(inputs.graphs)):
        one = inputs.take(np.array([row]))
        edge_index = torch.tensor(np.stack([one.neighbours, owners(one.starts)]))
        graphs.append(Data(torch.tensor(one.nodes), edge_index, torch.tensor(one.values)))
    batch = Batch.from_data_list(graphs)
    batch.factors, batch.context = map(torch.tensor, inputs.pooling())
    batch.adjacency = to_dense_adj(batch.edge_index, batch.batch, batch.edge_attr, batch_size=len(graphs))
    return batch


def plain_training(model: Model, batches: Sequence[Batch], targets: Tensor) -> list[PlainAutoencoder]:
    networks = [PlainAutoencoder(network) for network in _networks(model)]
    parameters = [parameter for network in networks for parameter in network.parameters()]
    optimiser = torch.optim.AdamW(parameters, RATE, (0.9, 0.99), weight_decay=WEIGHT_DECAY, fused=True)
    for batch, classes in zip(batches, targets, strict=True):
        optimiser.zero_grad()
        outputs = torch.stack([network(batch) for network in networks], dim=2)
        loss = nn.functional.cross_entropy(-SHARPNESS * outputs.sum(0), classes)
        loss += OWN_CLASS * outputs[0].gather(1, classes[:, None]).mean()
        (loss + LOOSE_ANCHOR * outputs[1].square().sum(1).mean()).backward()
        for network in networks:
            nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
    return networks


def run() -> list[Row]:
    graphs = next(tree_cycles(GRAPHS, 1))[1]
    model = fit(LocalTeam(), graphs, Settings(epochs=1), held_out=np.zeros(len(graphs), bool), seed=0)
    inputs = model.encoding.inputs(describe(graphs, model.encoding.vocabulary))
    targets = np.array([model.classes.index(label) for label in graphs.labels.to_pylist()])
    with repeatable(0):
        training, scoring = _training(model, inputs, targets), _scoring(model, inputs)
    rate = len(graphs) / best_seconds(lambda: score(model, graphs), rounds=7)[0]
    return [training, replace(scoring, detail=f"{scoring.detail}; {rate:,.0f} graphs a second with features")]


def _training(model: Model, inputs: Inputs, targets: np.ndarray) -> Row:
    rows = np.random.default_rng(0).integers(len(targets), size=(STEPS, TRAINING_BATCH))
    batches = [pyg_batch(inputs.take(own)) for own in rows]

    def ours(steps: int = STEPS) -> list:
        lesson = Lesson(
            "", model.architecture, inputs, inputs.take(rows[0]), rows[:steps], np.full(steps, RATE)
        )
        return teach(LocalTeam(), lesson, [(own, 0) for own in model.weights], Loss(targets))

    def theirs(steps: int = STEPS) -> list[PlainAutoencoder]:
        return plain_training(model, batches[:steps], torch.tensor(targets[rows[:steps]]))

    # Rounding sends two long trainings apart, so they are compared early.
    for (_, logs), network in zip(ours(CHECKED_STEPS), theirs(CHECKED_STEPS), strict=True):
        np.testing.assert_allclose(logs, network(batches[0]).sum(0).detach(), atol=0.01)
    fast, plain = best_seconds(ours, theirs, rounds=5)
    detail = f"{STEPS} steps of {TRAINING_BATCH} graphs, two classes: {fast:.2f} s against {plain:.2f} s"
    return Row("GAE training against plain PyG", plain / fast, TARGET, detail)


def _scoring(model: Model, inputs: Inputs) -> Row:
    parts = [inputs.take(rows) for rows in np.arange(len(inputs.graphs)).reshape(-1, SCORING_BATCH)]
    batches = [pyg_batch(part) for part in parts]
    plain_networks = [PlainAutoencoder(network) for network in _networks(model)]
    networks = [network.eval() for network in _networks(model)]

    def ours() -> list[np.ndarray]:
        return [network.log_errors(part) for part in parts for network in networks]

    @torch.inference_mode()
    def theirs() -> list[np.ndarray]:
        return [network(batch).sum(0).numpy() for batch in batches for network in plain_networks]

    np.testing.assert_allclose(ours(), theirs(), atol=1e-3)
    fast, plain = best_seconds(ours, theirs, rounds=7)
    detail = f"{len(inputs.graphs):,} graphs, two classes: {fast:.3f} s against {plain:.3f} s"
    return Row("GAE scoring against plain PyG", plain / fast, TARGET, detail)


def _networks(model: Model) -> list[Autoencoder]:
    return [build(model.architecture, model.encoding.widths, own, "cpu") for own in model.weights]
