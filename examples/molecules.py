"""Explain a GIN that was trained on a TU data set. `python examples/molecules.py FOLDER`"""

import sys

from dygrace_ray import Explainer, PygOracle, read_tu, to_pyg
from dygrace_ray.graphs.batch import GraphBatch

# isort: split
# Imported before dygrace_ray, PyG would print a warning about its own use of torch.jit.script.
import torch
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GIN, global_add_pool


class Classifier(torch.nn.Module):
    def __init__(self, features, classes):
        super().__init__()
        self.body, self.head = GIN(features, 32, 3), torch.nn.Linear(32, classes)

    def forward(self, x, edge_index, batch):
        return self.head(global_add_pool(self.body(x, edge_index), batch))


graphs = GraphBatch.concat([batch for _, batch in read_tu(sys.argv[1])])
atoms, classes = sorted(set(graphs.node_types.to_pylist())), sorted(set(graphs.labels.to_pylist()))
data = to_pyg(graphs, node_types=atoms, classes=classes)

torch.manual_seed(0)
module = Classifier(data[0].num_features, len(classes))
optimiser = torch.optim.Adam(module.parameters(), 3e-3)
for _ in range(40):
    for batch in DataLoader(data[::2], 32, shuffle=True):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(module(batch.x, batch.edge_index, batch.batch), batch.y).backward()
        optimiser.step()

# It is the GIN that is explained, so the data set's own labels are left out.
unlabelled = graphs.with_labels([None] * len(graphs))
old, new = (unlabelled.take(range(start, len(graphs), 2)) for start in (0, 1))
oracle = PygOracle(module, node_types=atoms, classes=classes)
explainer = Explainer(oracle, k=3, verify=True).fit(old).update(new)
print(explainer.explain().head(6))
print(explainer.edit(new.take(range(5)))[["graph_id", "op", "source", "target", "type", "verified"]])
