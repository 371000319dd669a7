"""What one snapshot hands to the next, and its checkpoint: safe tensors, JSON and Parquet, no pickle."""

from __future__ import annotations

from dataclasses import asdict, dataclass

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.arrow import from_table, to_table
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.snapshot import Snapshot
from dygrace_ray.model.state import Model
from dygrace_ray.pipeline.doubt import Doubt
from dygrace_ray.pipeline.memory import Memory
from dygrace_ray.search.ranker import Ranker
from dygrace_ray.storage.location import Location
from dygrace_ray.storage.manifest import Format

CHECKPOINT_FORMAT = Format("checkpoint", 1)


@dataclass(frozen=True)
class Learned:
    """The autoencoders and the ranker that was fitted on their errors."""

    model: Model
    ranker: Ranker


@dataclass(frozen=True)
class State:
    """The two samples are the drift test's references. The autoencoders were trained on neither."""

    index: int  # of the snapshot, from 0
    learned: Learned
    doubt: Doubt | None
    memory: Memory
    previous: GraphBatch  # a sample of this snapshot
    anchor: GraphBatch  # a sample of the last snapshot whose labels were learned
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
        (folder / "previous.parquet").write_table(to_table(self.previous))
        (folder / "anchor.parquet").write_table(to_table(self.anchor))
        doubt = self.doubt and asdict(self.doubt)
        about = {
            "index": self.index,
            "ranker": asdict(self.learned.ranker),
            "doubt": doubt,
            "shares": self.shares,
        }
        CHECKPOINT_FORMAT.write(folder, about)

    @classmethod
    def load(cls, folder: Location) -> State:
        about = CHECKPOINT_FORMAT.read(folder)
        return cls(
            about["index"],
            Learned(Model.load(folder), Ranker(**about["ranker"])),
            about["doubt"] and Doubt(tuple(about["doubt"]["factors"]), about["doubt"]["everything"]),
            Memory.from_table((folder / "memory.parquet").read_table()),
            from_table((folder / "previous.parquet").read_table()),
            from_table((folder / "anchor.parquet").read_table()),
            tuple(about["shares"]),
        )
