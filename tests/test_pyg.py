import shutil
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pytest
import torch
from torch_geometric.data import Batch, Data
from torch_geometric.datasets import TUDataset
from torch_geometric.nn import GINEConv, GraphConv, global_add_pool

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.arrow import fingerprint
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.nx import from_networkx, to_networkx
from dygrace_ray.importers.tu import read_tu
from dygrace_ray.model.pyg import from_pyg, to_pyg
from dygrace_ray.model.pyg_oracle import PygOracle
from tests.samples import random_batch, random_graphs, real_data

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData

PATH = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])


class Net(torch.nn.Module):
    def __init__(self, width, outputs=3):
        super().__init__()
        torch.manual_seed(0)
        self.conv, self.drop = GraphConv(width, outputs), torch.nn.Dropout(0.9)

    def forward(self, x, edge_index, batch, edge_weight=None):
        assert not torch.is_grad_enabled()
        return global_add_pool(self.drop(self.conv(x, edge_index, edge_weight)).sin(), batch).squeeze()


class DataNet(Net):
    def forward(self, data):
        return super().forward(data.x, data.edge_index, data.batch, data.edge_weight)


class EdgeNet(torch.nn.Module):
    def __init__(self, width, edge_width):
        super().__init__()
        torch.manual_seed(0)
        self.conv = GINEConv(torch.nn.Linear(width, 4), edge_dim=edge_width)

    def forward(self, x, edge_index, edge_attr, batch):
        return global_add_pool(self.conv(x, edge_index, edge_attr).sin(), batch)


def rich_batch(seed, directed=False):
    rng = np.random.default_rng(seed)
    graphs = random_graphs(seed, directed=directed, weighted=True, typed=True)
    for graph in graphs:
        for _, data in graph.nodes(data=True):
            data.update(age=rng.normal(), flag=float(rng.integers(2)))
        for *_, data in graph.edges(data=True):
            data["weight"] /= 3
    return from_networkx(graphs, rng.choice(["yes", "no", None], 30), [f"{row:03d}" for row in range(30)])


@pytest.mark.parametrize("directed", [False, True])
def test_a_batch_comes_back_whole(directed):
    for batch in (rich_batch(1, directed), random_batch(2, directed=directed)):
        graphs = to_pyg(batch)
        assert fingerprint(from_pyg(graphs)) == fingerprint(batch)
        assert Batch.from_data_list(graphs).validate()


def test_features_that_look_one_hot_stay_features():
    batch = random_batch(0)
    batch = replace(batch, features=np.eye(2)[np.arange(len(batch.node_ids)) % 2], feature_names=("a", "b"))
    assert fingerprint(from_pyg(to_pyg(batch))) == fingerprint(batch)


def test_vocabularies_fix_the_columns():
    batch = rich_batch(3)
    data = to_pyg(batch.take([0]), node_types="XONC", classes=["no", "maybe", "yes"])[0]
    assert data.x.shape[1] == 2 + 4
    assert ["XONC"[column] for column in data.x[:, 2:].argmax(1)] == batch.take([0]).node_types.to_pylist()
    assert data.y.item() == {"no": 0, "yes": 2, None: -1}[batch.labels[0].as_py()]
    with pytest.raises(InputError, match="'C' is not in node_types"):
        to_pyg(batch, node_types=["N", "O"])


@pytest.mark.parametrize(
    "values",
    [
        {"x": torch.eye(5)[[1, 1, 3]], "edge_attr": torch.eye(3)[[0, 0, 1, 1]]},
        {
            "x": torch.tensor([[0.1, 1, 0], [1, 0, 1], [2, 0, 1]]),
            "edge_weight": torch.tensor([0.1, 0.1, 2, 2]),
        },
        {
            "x": torch.tensor([[6, 0], [7, 1], [6, 0]]),
            "edge_attr": torch.tensor([[1, 2], [1, 2], [0, 5], [0, 5]]),
        },
        {"x": torch.tensor([6, 7, 6]), "edge_attr": torch.tensor([0.5, 1, 2, 3])},
        {"x": torch.ones(3, 1), "edge_attr": torch.tensor([[0.5], [0.5], [2], [2]])},
        {"x": torch.rand(3, 12), "edge_attr": torch.rand(4, 2), "edge_weight": torch.rand(4)},
    ],
)
def test_users_own_tensors_come_back(values):
    batch = from_pyg([Data(edge_index=PATH, y=torch.tensor([2]), **values)])
    (back,) = to_pyg(batch)
    for key, tensor in {"edge_index": PATH, "y": torch.tensor([2]), **values}.items():
        torch.testing.assert_close(back[key], tensor, rtol=0, atol=0)
    assert fingerprint(from_pyg([back])) == fingerprint(batch)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"edge_index": torch.tensor([[0, 0], [1, 1]])}, "'g' has an edge twice"),
        ({"edge_index": torch.tensor([[0], [3]])}, "'g' has an edge to a node that it lacks"),
        (
            {"edge_index": PATH, "edge_weight": torch.full([4], torch.nan)},
            "'g' has a weight that is not finite",
        ),
        ({"edge_index": PATH, "edge_attr": torch.ones(3, 2)}, "'g' needs one edge_attr"),
        ({"edge_index": PATH, "y": torch.zeros(3)}, "Give `labels`"),
    ],
)
def test_bad_graphs_are_named(values, message):
    with pytest.raises(InputError, match=message):
        from_pyg([Data(num_nodes=3, **values)], ids=["g"])


@pytest.mark.parametrize("name", ["MUTAG", "AIDS"])
def test_tu_sets_agree_with_pygs_own_reader(name, tmp_path):
    shutil.copytree(real_data(name), tmp_path / name / "raw")
    (tmp_path / name / "raw").chmod(0o755)
    theirs = list(TUDataset(tmp_path, name, use_node_attr=True)[:150])
    converted = from_pyg(theirs)
    imported = GraphBatch.concat([batch for _, batch in read_tu(real_data(name))])
    assert len(converted.feature_names) == len(imported.feature_names)
    for ours in (to_pyg(converted), to_pyg(imported)[:150], to_pyg(converted.take([0]))):
        for mine, data in zip(ours, theirs, strict=False):
            assert all(torch.equal(mine[key], data[key]) for key in ("x", "edge_index", "edge_attr", "y"))


@pytest.mark.parametrize(("kind", "outputs"), [(Net, 3), (DataNet, 3), (Net, 1)])
def test_the_oracle_answers_as_the_module_does(kind, outputs):
    batch, module = rich_batch(4), kind(5, outputs)
    module.conv.eval()
    data = Batch.from_data_list(to_pyg(batch, node_types="ONC"))
    with torch.no_grad():
        scores = Net(5, outputs).eval()(data.x, data.edge_index, data.batch, data.edge_weight)
    expected = ["abc"[index] for index in (scores.argmax(1) if outputs > 1 else (scores > 0).long())]
    assert len(set(expected)) > 1
    for size in (1, 7, 256):
        oracle = PygOracle(module, node_types="ONC", classes="abc"[: max(2, outputs)], batch_size=size)
        assert oracle.classify_batch(batch) == oracle(to_networkx(batch)) == expected
    assert module.training and module.drop.training and not module.conv.training


def test_the_oracle_never_guesses_one_hot_columns():
    batch = rich_batch(5)
    with pytest.raises(InputError, match="node_types="):
        PygOracle(Net(5)).classify_batch(batch)
    with pytest.raises(InputError, match="edge_types="):
        PygOracle(EdgeNet(5, 2), node_types="CNO").classify_batch(batch)
    plain = [Data(data.x, data.edge_index, data.edge_attr) for data in to_pyg(batch)]
    whole = Batch.from_data_list(plain)
    expected = EdgeNet(5, 2)(whole.x, whole.edge_index, whole.edge_attr, whole.batch).argmax(1).tolist()
    assert PygOracle(EdgeNet(5, 2), node_types="CNO", edge_types="ab").classify_batch(batch) == expected
    assert PygOracle(EdgeNet(5, 2), batch_size=1).classify_batch(from_pyg(plain)) == expected


def test_a_module_that_does_not_pool_is_refused():
    oracle = PygOracle(Net(1), forward=lambda module, data: module.conv(data.x, data.edge_index))
    with pytest.raises(InputError, match="one row a graph"):
        oracle.classify_batch(random_batch(6))


def test_a_modules_annotations_may_name_what_only_a_type_checker_imports():
    class Annotated(DataNet):
        def forward(self, data: HeteroData):
            return super().forward(data)

    plain, annotated = (PygOracle(kind(5), node_types="ONC") for kind in (DataNet, Annotated))
    assert annotated.classify_batch(rich_batch(4)) == plain.classify_batch(rich_batch(4))
