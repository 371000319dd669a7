"""Training the autoencoders and fitting the ranker: on labels, or on their own counterfactuals."""

import numpy as np
import pyarrow as pa

from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.model.scoring import score
from dygrace_ray.model.state import Model
from dygrace_ray.model.training import fit
from dygrace_ray.pipeline.context import Context
from dygrace_ray.pipeline.labels import Known
from dygrace_ray.pipeline.memory import Memory
from dygrace_ray.pipeline.sampling import affordable, balanced
from dygrace_ray.pipeline.search import Assessed, Searcher
from dygrace_ray.pipeline.shards import gather
from dygrace_ray.pipeline.state import Learned, State
from dygrace_ray.search.alignment import shapes_of
from dygrace_ray.search.ranker import Ranker, sample_pairs
from dygrace_ray.search.scan import pair_distances, similarity
from dygrace_ray.settings import Adapt, Align

COLLAPSE = 0.5  # An update is undone if a class keeps less than this much of its share.


def labelled_sample(context: Context, known: Known, spare: np.ndarray, rng: np.random.Generator) -> Memory:
    """A bounded, class-balanced sample of a snapshot's labelled graphs. Those that are `spare` are held out."""
    positions, weights = balanced(known.codes, affordable(known.snapshot, context.settings.train_size), rng)
    graphs = gather(context, known.snapshot, positions).with_labels(known.labels(positions))
    return Memory(graphs, weights, spare[positions])


def learn(context: Context, memory: Memory, start: Model | None, rng: np.random.Generator) -> Learned:
    with context.stage("train", len(memory.graphs)):
        model = fit(
            context.engine.team,
            memory.graphs,
            context.settings,
            held_out=memory.held_out,
            seed=int(rng.integers(2**31)),
            weights=memory.weights,
            start=start,
        )
    classes = memory.codes(model.classes)
    queries, candidates = sample_pairs(classes, memory.weights, rng)
    call = (model, memory.graphs, queries, candidates, context.settings.align)
    errors, distances = context.map("ranker", pair_features, [call], len(queries))[0]
    differ = classes[queries] != classes[candidates]
    with context.stage("ranker", tasks=0):
        return Learned(model, Ranker.fit(errors, classes[queries], similarity(distances), differ))


def self_train(context: Context, state: State, sample: Assessed, rng: np.random.Generator) -> Learned | None:
    """The paper's update: each top-k counterfactual is taught to its own autoencoder and against the others.

    None if a class has nothing to teach, or if the update would collapse one.
    """
    model, shares = state.learned.model, np.array(state.shares)
    chosen = Searcher(context, sample, state.learned.ranker).top_counterfactuals()
    chosen = chosen[~sample.assessment.doubted[chosen]]
    classes = sample.assessment.classes[chosen]
    if len(np.unique(classes)) < len(shares):
        return None
    graphs = sample.snapshot.load()
    taught = graphs.take(chosen).with_labels(pa.array(model.classes).take(classes))
    weights = (shares / np.bincount(classes))[classes].clip(1e-9)
    lesson = Memory(taught, weights / weights.mean(), np.zeros(len(chosen), bool))
    if context.settings.adapt is Adapt.DRIFT:
        # Most classifiers stay as they are when their data moves, so guesses must not overturn real labels.
        lesson = state.memory.followed_by(lesson, context.settings.train_size + len(chosen))
    updated = learn(context, lesson, model, rng)
    errors = context.map("adapt", score, [(updated.model, graphs)])[0].errors
    after = np.bincount(errors.argmin(1), minlength=len(shares)) / len(errors)
    return None if np.any(after < COLLAPSE * np.minimum(shares, sample.assessment.shares)) else updated


def pair_features(
    model: Model, graphs: GraphBatch, queries: np.ndarray, candidates: np.ndarray, align: Align
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's candidate errors and distance."""
    shapes = shapes_of(graphs, align)
    chunks = np.array_split(np.arange(len(queries)), 16)  # Pairs repeat graphs, which may be large.
    distances = [pair_distances(shapes.take(queries[rows]), shapes.take(candidates[rows])) for rows in chunks]
    return score(model, graphs).errors[candidates], np.concatenate(distances)
