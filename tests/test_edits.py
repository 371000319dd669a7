import random
from collections import Counter

import networkx as nx
import numpy as np
import pytest

from dygrace_ray.edits.editor import Editor
from dygrace_ray.edits.moves import OPS, Query, grown
from dygrace_ray.edits.options import EditOptions
from dygrace_ray.edits.proposals import Proposer
from dygrace_ray.edits.references import References
from dygrace_ray.edits.table import edited_graphs
from dygrace_ray.edits.trials import edited
from dygrace_ray.errors import InputError
from dygrace_ray.graphs.arrow import fingerprint
from dygrace_ray.graphs.nx import from_networkx, to_networkx
from dygrace_ray.model.team import LocalTeam
from dygrace_ray.model.training import fit
from dygrace_ray.search.script import Edit, apply_edits
from dygrace_ray.settings import Settings
from tests.samples import random_batch


def size_class(graph):
    """Three classes, by a mix of structure, weights and types."""
    nitrogen = sum(kind == "N" for _, kind in graph.nodes(data="type"))
    return str(int(np.digitize(graph.size("weight") + graph.size() + nitrogen, [5, 13])))


class Recorder:
    """An oracle that remembers what it was asked."""

    def __init__(self, rule=size_class):
        self.rule, self.asked, self.batches = rule, [], 0

    def __call__(self, batch):
        graphs = to_networkx(batch)
        self.asked += [
            (g.graph["graph_id"], str(g.nodes(data=True)), str(g.edges(data=True))) for g in graphs
        ]
        self.batches += 1
        return [self.rule(graph) for graph in graphs]


def trained(batch, rule):
    labelled = batch.with_labels(Recorder(rule)(batch))
    model = fit(LocalTeam(), labelled, Settings(), held_out=np.arange(len(batch)) % 5 == 0, seed=0)
    return model, References.of(labelled, model)


@pytest.fixture(scope="module", params=[False, True], ids=["undirected", "directed"])
def world(request):
    kind = {"directed": request.param, "weighted": True, "typed": True}
    return (*trained(random_batch(0, count=200, **kind), size_class), random_batch(1, count=25, **kind))


def answers_of(world, oracle=None, **options):
    """The table, and each answer as (query, edits, first row)."""
    model, references, queries = world
    table = Editor(model, references, EditOptions(**options), oracle or Recorder()).edit(queries)
    found = {}
    for row in table.to_pylist():
        if row["answer"]:
            query = queries.take([int(row["graph_id"])])
            edits = found.setdefault((row["graph_id"], row["answer"]), (query, [], row))[1]
            edits.append(Edit(*(row[name] for name in Edit._fields)))
    assert set(table["graph_id"].to_pylist()) == set(queries.ids.to_pylist())
    return table, list(found.values())


def after(query, edits):
    return to_networkx(apply_edits(query, edits))[0]


def assert_flips_minimally(query, edits, rule=size_class):
    own = rule(after(query, []))
    assert rule(after(query, edits)) != own
    for dropped in edits:
        try:
            rest = after(query, [edit for edit in edits if edit is not dropped])
        except InputError:  # Another edit needs this one.
            continue
        assert rule(rest) == own or not rest


def test_edited_batches_agree_with_applying_edits_one_by_one(world):
    _, references, queries = world
    rng, rows, plans, states = random.Random(0), [], [], []
    for row in range(len(queries)):
        states.append(Query(queries.take([row]), OPS, EditOptions()))
        proposer = Proposer(states[row], references, rng)
        rows += [row] * 3
        plans += [(), grown((), proposer.fresh(30)), proposer.script(row)]
    batch = edited(queries, rows, plans, [state.names for state in states], references.features_for)
    for at, (row, plan) in enumerate(zip(rows, plans, strict=True)):
        expected = apply_edits(queries.take([row]), map(states[row].edit, plan))
        assert fingerprint(batch.take([at])) == fingerprint(expected)
    assert {move.op for plan in plans for move in plan} == set(range(len(OPS)))


def test_answers_flip_minimally_and_no_graph_is_asked_about_twice(world):
    oracle = Recorder()
    table, answers = answers_of(world, oracle)
    assert len(answers) == 25
    for query, edits, row in answers:
        assert_flips_minimally(query, edits)
        assert row["verified"] and row["minimal"] and 0 <= row["plausibility"] <= 1
        assert row["edited_class"] == size_class(after(query, edits))
        assert {edit.weight for edit in edits} <= {None, -2, 0, 1, 2.5}
        assert {edit.type for edit in edits} <= {None, *"CNOab"}
    calls = Counter(graph_id for graph_id, *_ in oracle.asked)
    assert len(set(oracle.asked)) == len(oracle.asked)
    assert calls == {row["graph_id"]: row["oracle_calls"] for row in table.to_pylist()}
    assert oracle.batches == max(calls.values())


def test_an_oracle_that_the_autoencoders_never_learned_is_still_flipped(world):
    def touches_first_node(graph):
        return str(int("0" in graph and graph.degree["0"] >= 2))

    _, answers = answers_of(world, Recorder(touches_first_node))
    assert len(answers) >= 24
    for query, edits, _ in answers:
        assert_flips_minimally(query, edits, touches_first_node)


def test_a_wrong_stored_label_does_not_fool_the_search(world):
    _, answers = answers_of((*world[:2], world[2].with_labels(["0"] * 25)))
    for query, edits, row in answers:
        assert row["graph_class"] == size_class(after(query, [])) != size_class(after(query, edits))


@pytest.mark.parametrize("ops", [("add_edge", "remove_edge"), ("remove_edge", "remove_node", "set_type")])
def test_no_answer_breaks_a_constraint(world, ops):
    limits = {"protect_node": ["0"], "protect_edge": [("1", "2")], "connected": True, "max_edits": 3}
    _, answers = answers_of(world, ops=ops, budget=40, **limits)
    assert len(answers) >= 10
    for query, edits, _ in answers:
        assert len(edits) <= 3 and {edit.op for edit in edits} <= set(ops)
        assert not any("0" in edit[1:3] or edit[1:3] == ("1", "2") for edit in edits)
        before, now = (nx.number_connected_components(nx.Graph(after(query, own))) for own in ([], edits))
        assert 0 < now <= before


def test_a_target_class_is_reached(world):
    table, answers = answers_of(world, target_class=2)
    assert {size_class(after(query, edits)) for query, edits, _ in answers} == {"2"}
    unanswered = {(row["graph_class"], row["reason"]) for row in table.to_pylist() if not row["answer"]}
    assert unanswered == {("2", "it already has the target class")}
    with pytest.raises(InputError, match="Choose from: 0, 1, 2"):
        answers_of(world, target_class="7")


def test_several_answers_differ_and_come_shortest_first(world):
    _, answers = answers_of(world, answers=3)
    assert len(answers) >= 60
    for at, (_, edits, row) in enumerate(answers):
        for _, earlier, before in answers[at - row["answer"] + 1 : at]:
            assert not set(earlier) <= set(edits)
            assert (len(earlier), -before["plausibility"]) <= (len(edits), -row["plausibility"])


def test_a_graph_with_no_answer_gets_a_reason_within_its_budget(world):
    oracle = Recorder(lambda graph: "0")
    table, answers = answers_of(world, oracle, budget=6)
    assert not answers and len(oracle.asked) == 6 * 25
    assert all("--budget" in row["reason"] and not row["verified"] for row in table.to_pylist())


def test_rows_depend_on_the_seed_and_not_on_the_other_queries(world):
    model, references, queries = world

    def rows(batch, seed=0):
        return Editor(model, references, EditOptions(seed=seed), Recorder()).edit(batch).to_pylist()

    assert rows(queries) == [row for cut in ((0, 1), (1, 9), (9, 25)) for row in rows(queries.slice(*cut))]
    assert rows(queries) != rows(queries, seed=1)


def cyclic(graph):
    return str(int(not nx.is_forest(graph)))


@pytest.fixture(scope="module")
def cycles():
    graphs = [nx.random_labeled_tree(12, seed=seed) for seed in range(100)]
    for graph in graphs[::2]:
        graph.add_edge(*next(nx.non_edges(graph)))
    return (*trained(from_networkx(graphs[:80]), cyclic), from_networkx(graphs[80:]))


def test_without_an_oracle_rows_are_unverified_and_mostly_true(cycles):
    model, references, queries = cycles
    table = Editor(model, references, EditOptions()).edit(queries, doubted=np.arange(20) == 0)
    assert not any(table["verified"].to_pylist()) and not any(table["oracle_calls"].to_pylist())
    assert "unsure" in table["reason"][0].as_py()
    graphs, own = to_networkx(edited_graphs(queries, table)), Recorder(cyclic)(queries)
    assert len(graphs) >= 17 and not any("label" in graph.graph for graph in graphs)
    assert np.mean([cyclic(graph) != own[int(graph.graph["graph_id"])] for graph in graphs]) >= 0.9


def test_a_new_node_gets_real_features_that_the_rows_record():
    def charged(graph):
        return str(int(sum(charge for _, charge in graph.nodes(data="charge")) > 12))

    graphs = [nx.path_graph(3 + row % 6) for row in range(40)]
    for graph in graphs:
        nx.set_node_attributes(graph, 2.5, "charge")
    batch = from_networkx(graphs)
    table = Editor(*trained(batch, charged), EditOptions(), Recorder(charged)).edit(batch.slice(0, 2))
    assert table["features"].to_pylist() == ['{"charge": 2.5}'] * 3
    assert Recorder(charged)(edited_graphs(batch, table)) == ["1", "1"]


def test_one_edge_in_a_large_graph_is_found_in_few_calls(cycles):
    large = nx.path_graph(1000)
    large.add_edge(500, 502)
    ((query, edits, row),) = answers_of((*cycles[:2], from_networkx([large])), Recorder(cyclic))[1]
    assert len(edits) == 1 and row["oracle_calls"] < 100
    assert_flips_minimally(query, edits, cyclic)


@pytest.mark.parametrize(
    "options", [{"budget": 1}, {"ops": ["grow"]}, {"protect_edge": [("a",)]}, {"protect_node": "abc"}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        EditOptions(**options)
