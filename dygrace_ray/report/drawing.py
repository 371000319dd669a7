"""What the picture of a query and its edited form holds. The page and the figure both render this."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import networkx as nx

from dygrace_ray.report.layout import positions
from dygrace_ray.report.words import clipped, counted, weight_text
from dygrace_ray.search.script import Edit

SIGNS = {"added": "+", "removed": "×", "reweighted": "Δ", "retyped": "≠"}
MOST_NODES = 60
MOST_EDITED_NODES = 40  # The other places go to their neighbours.
MOST_EDGES = 300
MOST_TAGS = 36  # on nodes, and again on edges
MOST_LETTERS = 130  # in all node ids; past it only the edited nodes are named
FEW_EDITS = 8

type Attributes = dict[str, Any] | None  # None: the graph does not have the item.


class Look(NamedTuple):
    """A node or an edge, before and after the edits."""

    change: str  # one of `SIGNS`, or ""
    labels: tuple[str | None, str | None]  # weight and type; None where the item is absent
    tags: tuple[str, ...] = ("", "")  # as much of the sign and the label as there is room to write


class Node(NamedTuple):
    name: str
    x: float
    y: float
    text: str  # as much of the name as there is room to write
    look: Look


class Edge(NamedTuple):
    source: int
    target: int
    look: Look


@dataclass(frozen=True)
class Drawing:
    """Both graphs in one layout, inside the unit square. `note` says what was left out."""

    nodes: list[Node]
    edges: list[Edge]
    directed: bool
    crowded: bool  # with edits, whose lines should then be thinner
    partial: bool
    note: str

    @classmethod
    def of(cls, before: nx.Graph, after: nx.Graph, edits: Sequence[Edit]) -> Drawing:
        names = _neighbourhood(before, after, edits)
        every = _edges(before, after, {name: at for at, name in enumerate(names)})
        edges = _fewer(every)
        edge_looks, edge_note = _tagged([edge.look for edge in edges], "edges")
        looks, node_note = _tagged([_look(before.nodes.get(n), after.nodes.get(n)) for n in names], "nodes")
        edited = {end for edit in edits for end in (edit.source, edit.target)}
        # Room for the tags of a few edits. Edges beside them grow too, or a triangle would go flat.
        roomy = {at for at, name in enumerate(names) if name in edited and len(edits) <= FEW_EDITS}
        points = positions(
            len(names), {edge[:2]: (1, 1.5, 1.8)[(edge[0] in roomy) + (edge[1] in roomy)] for edge in edges}
        )
        texts = [clipped(name, 10) for name in names]
        if sum(map(len, texts)) > MOST_LETTERS:
            texts = [text if name in edited else "" for name, text in zip(names, texts, strict=True)]
        total = len(before) + sum(name not in before for name in after)
        notes = [
            f"Showing {len(names)} of {counted(total, 'node')}{', around the edits' * bool(edits)}."
            * (len(names) < total),
            "Some edits lie outside the picture." * (not edited <= {None, *names}),
            f"Showing {len(edges)} of the {len(every):,} edges between them." * (len(edges) < len(every)),
            node_note,
            edge_note,
        ]
        return cls(
            [
                Node(clipped(name, 60), x, y, text, look)
                for name, (x, y), text, look in zip(
                    names, points.round(3).tolist(), texts, looks, strict=True
                )
            ],
            [edge._replace(look=look) for edge, look in zip(edges, edge_looks, strict=True)],
            before.is_directed(),
            sum(bool(look.change) for look in edge_looks) > MOST_TAGS,
            len(names) < total or len(edges) < len(every),
            " ".join(filter(None, notes)),
        )


def _neighbourhood(before: nx.Graph, after: nx.Graph, edits: Sequence[Edit]) -> list[str]:
    """Every node of a small graph. In a large one, the edited nodes take turns to bring in a neighbour."""
    everyone = list(dict.fromkeys(itertools.chain(before, after)))
    if len(everyone) <= MOST_NODES:
        return everyone
    ends = (end for edit in edits for end in (edit.source, edit.target) if end is not None)
    seeds = list(dict.fromkeys(ends))[:MOST_EDITED_NODES] or [max(before, key=before.degree)]
    chosen = dict.fromkeys(seeds)

    def outwards(seed: str) -> Iterator[str]:
        queue = [seed]
        for node in queue:
            for graph in (before, after):
                for other in nx.all_neighbors(graph, node) if node in graph else ():
                    if other not in chosen:
                        chosen[other] = None
                        queue.append(other)
                        yield other

    for _ in itertools.zip_longest(*map(outwards, seeds)):
        if len(chosen) >= MOST_NODES:
            break
    return list(chosen)[:MOST_NODES]


def _edges(before: nx.Graph, after: nx.Graph, place: dict[str, int]) -> list[Edge]:
    pairs = dict.fromkeys(
        (u, v)
        for graph in (before, after)
        for u in place
        if u in graph
        for v in graph.neighbors(u)
        if v in place and (graph.is_directed() or place[u] <= place[v])
    )
    return [
        Edge(place[u], place[v], _look(before.get_edge_data(u, v), after.get_edge_data(u, v)))
        for u, v in pairs
    ]


def _fewer(edges: list[Edge]) -> list[Edge]:
    """At most `MOST_EDGES`: a spanning forest, so that no node comes loose, and then the edited ones first."""
    if len(edges) <= MOST_EDGES:
        return edges
    edges = sorted(edges, key=lambda edge: not edge.look.change)
    pieces, needed = nx.utils.UnionFind(), set()
    for edge in edges:
        if pieces[edge.source] != pieces[edge.target]:
            pieces.union(edge.source, edge.target)
            needed.add(edge)
    return sorted(edges, key=lambda edge: edge not in needed)[:MOST_EDGES]


def _tagged(looks: list[Look], items: str) -> tuple[list[Look], str]:
    """The looks with their tags, and a note on the labels that are not written."""
    counts = Counter(label for look in looks for label in set(look.labels) - {None})
    usual = ""
    if "" not in counts and counts.total() > FEW_EDITS:
        usual = counts.most_common(1)[0][0] or ""
    telling = [look for look in looks if set(look.labels) - {None, usual}]
    edited = [look for look in telling if look.change]
    written = set(telling if len(telling) <= MOST_TAGS else edited if len(edited) <= MOST_TAGS // 2 else [])
    signed = sum(bool(look.change) for look in looks) <= MOST_TAGS

    def tag(look: Look, label: str | None) -> str:
        sign = SIGNS.get(look.change, "") * signed
        return "" if label is None else f"{sign} {label * (look in written and label != usual)}".strip()

    if not written.issuperset(telling):
        note = f"There is no room for every label on the {items}."
    else:
        note = f"Unlabelled {items} have {usual}." * bool(usual)
    return [look._replace(tags=tuple(tag(look, label) for label in look.labels)) for look in looks], note


def _look(old: Attributes, new: Attributes) -> Look:
    if old is None or new is None:
        return Look("added" if old is None else "removed", (_label(old), _label(new)))
    weights, types = (old.get("weight", 1.0), new.get("weight", 1.0)), (old.get("type"), new.get("type"))
    moves = []
    if weights[0] != weights[1]:
        moves.append(f"w={weight_text(*weights)}→{weight_text(*weights[::-1])}")
    if types[0] != types[1]:
        moves.append("→".join(map(_type_label, types)))
    if not moves:
        return Look("", (_label(old), _label(new)))
    return Look("retyped" if weights[0] == weights[1] else "reweighted", (_label(old), " ".join(moves)))


def _label(item: Attributes) -> str | None:
    if item is None:
        return None
    weight, kind = item.get("weight", 1.0), item.get("type")
    return " ".join([f"w={weight_text(weight)}"] * (weight != 1) + [_type_label(kind)] * bool(kind))


def _type_label(kind: str | None) -> str:
    """In brackets, since types are often numbers, as node ids are."""
    return f"‹{clipped(kind or '', 12)}›"
