"""Keeping graphs whose class is confidently wrong out of the candidates."""

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier

from dygrace_ray import Explainer
from dygrace_ray.graphs.nx import from_networkx
from dygrace_ray.model.cuts import Rule
from dygrace_ray.model.forest import MOST_LEAVES, TREES, Forest
from dygrace_ray.pipeline.assessment import Assessment
from dygrace_ray.pipeline.trust import qualify
from dygrace_ray.search.ranker import Ranker
from tests.samples import random_graphs


@pytest.mark.parametrize("seed", range(3))
def test_the_forest_votes_as_scikit_learn_does(seed):
    rng = np.random.default_rng(seed)
    table, unseen = rng.integers(-4, 5, (2, 7, 300)).astype(np.float32)
    targets, weights = rng.choice([0, 2, 3], 300), rng.random(300)
    reference = ExtraTreesClassifier(TREES, max_features=0.3, max_leaf_nodes=MOST_LEAVES, random_state=0)
    expected = np.insert(reference.fit(table.T, targets, weights).predict_proba(unseen.T), 1, 0, axis=1)
    np.testing.assert_allclose(Forest.of(table, targets, weights, 4).votes(unseen), expected, atol=1e-6)


@pytest.mark.parametrize(("exceptions", "cuts"), [(0, 1), (20, 0)])
def test_only_a_rule_without_exceptions_gives_cuts(exceptions, cuts):
    table = np.random.default_rng(0).random((3, 1000), np.float32)
    targets = (table[0] > 0.5) ^ (np.arange(1000) < exceptions)
    assert np.isfinite(Rule(table, targets.astype(int), np.ones(1000)).cuts.gaps).sum() == cuts


def test_a_confident_graph_that_the_forest_disputes_does_not_qualify():
    errors = np.column_stack([np.ones(100), np.geomspace(1e6, 1e3, 100)])
    no, support = np.zeros(100, bool), np.ones(100)
    members = Assessment(errors, np.tile([0.999, 0.001], (100, 1)), np.zeros(100, int), no, no, support)
    ranker = Ranker(1, 1, 0, 0, 0)
    assert np.flatnonzero(qualify(members, ranker)[0]).tolist() == list(range(75))
    support[0] = 0.6
    qualifies, others = qualify(members, ranker)
    assert np.flatnonzero(qualifies).tolist() == list(range(1, 65)) and others[-1] == 0


def test_a_classifier_that_is_no_simple_rule_keeps_its_forest_when_saved(tmp_path):
    graphs = random_graphs(0, 900, 16, weighted=True)
    classes = np.array([sum(weight > 2 for *_, weight in g.edges(data="weight")) >= 2 for g in graphs])
    first, second, new = (from_networkx(graphs[i : i + 300], ids=range(i, i + 300)) for i in (0, 300, 600))
    explainer = Explainer().fit(first, classes[:300]).update(second)
    assert explainer.errors_.support.min() < 0.9
    rows = explainer.explain(new)
    assert (
        rows.counterfactual_class == classes[rows.counterfactual_id.astype(int)].astype(str)
    ).mean() > 0.98
    explainer.save(tmp_path / "run")
    loaded = Explainer.load(tmp_path / "run")
    assert loaded.explain(new).equals(rows)
    assert loaded.update(new).errors_.equals(explainer.update(new).errors_)
