"""What one snapshot hands to the next, and its checkpoint: safe tensors, JSON and Parquet, no pickle."""

from dataclasses import asdict, dataclass

import numpy as np
import pyarrow as pa

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.arrow import from_table, to_table
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.snapshot import Snapshot
from dygrace_ray.model.state import Model
from dygrace_ray.pipeline.doubt import Doubt
from dygrace_ray.pipeline.memory import Memory
from dygrace_ray.search.ranker import Ranker
from dygrace_ray.settings import Settings
from dygrace_ray.storage.location import Location
from dygrace_ray.storage.manifest import Format

CHECKPOINT_FORMAT = Format("checkpoint", 1)


@dataclass(frozen=True)
class Learned:
    """The autoencoders and the ranker that was fitted on their errors."""

    model: Model
    ranker: Ranker


@dataclass(frozen=True)
class Reference:
    """What the drift test keeps of a snapshot. With the errors of `graphs`, it makes a `Profile`."""

    graphs: GraphBatch  # never trained on
    scales: np.ndarray
    classes: np.ndarray

    def save(self, folder: Location, name: str) -> None:
        (folder / f"{name}.parquet").write_table(to_table(self.graphs))
        columns = {"size": self.scales[:, 0], "mean_weight": self.scales[:, 1], "class": self.classes}
        (folder / f"{name}-scales.parquet").write_table(pa.table(columns))

    @classmethod
    def load(cls, folder: Location, name: str) -> Reference:
        *scales, classes = (
            column.to_numpy() for column in (folder / f"{name}-scales.parquet").read_table().columns
        )
        return cls(from_table((folder / f"{name}.parquet").read_table()), np.column_stack(scales), classes)


@dataclass(frozen=True)
class State:
    index: int  # of the snapshot, from 0
    learned: Learned
    doubt: Doubt | None
    memory: Memory
    previous: Reference  # this snapshot
    anchor: Reference  # the last snapshot whose labels were learned
    shares: tuple[float, ...]  # of each class in that snapshot

    def check_kind(self, snapshot: Snapshot) -> None:
        """Refuse graphs with another direction or other features than those that were learned."""
        was, now = (
            f"{'directed' if batch.directed else 'undirected'} with the node features {list(batch.feature_names)}"
            for batch in (self.memory.graphs, snapshot.parts[0].load())
        )
        if was != now:
            raise InputError(
                f"The model learned graphs that are {was}, and these are {now}. Build them alike."
            )

    def save(self, folder: Location) -> None:
        self.learned.model.save(folder)
        (folder / "memory.parquet").write_table(self.memory.to_table())
        self.previous.save(folder, "previous")
        self.anchor.save(folder, "anchor")
        doubt = self.doubt and asdict(self.doubt)
        about = {
            "index": self.index,
            "ranker": asdict(self.learned.ranker),
            "doubt": doubt,
            "shares": self.shares,
        }
        CHECKPOINT_FORMAT.write(folder, about)

    @classmethod
    def load(cls, folder: Location, settings: Settings) -> State:
        about = CHECKPOINT_FORMAT.read(folder)
        return cls(
            about["index"],
            Learned(Model.load(folder, settings), Ranker(**about["ranker"])),
            about["doubt"] and Doubt(tuple(about["doubt"]["factors"]), about["doubt"]["everything"]),
            Memory.from_table((folder / "memory.parquet").read_table()),
            Reference.load(folder, "previous"),
            Reference.load(folder, "anchor"),
            tuple(about["shares"]),
        )
