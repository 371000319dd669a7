"""What the picture of a query and its edited form holds. The page and the figure both render this."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import networkx as nx

from dygrace_ray.report.layout import positions
from dygrace_ray.report.words import clipped, counted, weight_text
from dygrace_ray.search.script import Edit

MOST_NODES = 60
MOST_EDITED_NODES = 40  # The other places go to their neighbours.
MOST_EDGES = 300
MOST_EDGE_LABELS = 40
MOST_LETTERS = 130  # in all node ids; past it only the edited nodes are named

Attributes = dict[str, Any] | None  # None: the graph does not have the item.
Sides = tuple[str | None, str | None]  # The label before and after, and None where the item is absent.


class Node(NamedTuple):
    name: str
    x: float
    y: float
    text: str  # what fits on the node
    change: str  # "", "added", "removed" or "retyped"
    labels: Sides


class Edge(NamedTuple):
    source: int
    target: int
    change: str  # as for nodes, or "reweighted"
    labels: Sides
    labelled: bool  # whether there is room to write the label


@dataclass(frozen=True)
class Drawing:
    """Both graphs in one layout, inside the unit square. `note` says what was left out."""

    nodes: list[Node]
    edges: list[Edge]
    directed: bool
    note: str

    @classmethod
    def of(cls, before: nx.Graph, after: nx.Graph, edits: Sequence[Edit]) -> Drawing:
        names = _neighbourhood(before, after, edits)
        place = {name: at for at, name in enumerate(names)}
        every = _edges(before, after, place)
        edges = _with_room(_fewer(every))
        points = positions(len(names), [edge[:2] for edge in edges]).round(3).tolist()
        edited = {end for edit in edits for end in (edit.source, edit.target)}
        texts = [clipped(name, 10) for name in names]
        if sum(map(len, texts)) > MOST_LETTERS:
            texts = [text if name in edited else "" for name, text in zip(names, texts, strict=True)]
        nodes = [
            Node(clipped(name, 60), x, y, text, *_compare(before.nodes.get(name), after.nodes.get(name)))
            for name, (x, y), text in zip(names, points, texts, strict=True)
        ]
        total = len(before) + sum(name not in before for name in after)
        notes = []
        if len(names) < total:
            where = "around the edits" if edits else "around the busiest"
            notes.append(f"Showing {len(names)} of {counted(total, 'node')}, {where}.")
        if len(edges) < len(every):
            notes.append(f"Showing {len(edges)} of the {len(every):,} edges between these nodes.")
        if len(names) < total and not edited <= {None, *names}:
            notes.append("Some edits lie outside the picture.")
        return cls(nodes, edges, before.is_directed(), " ".join(notes))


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
        Edge(place[u], place[v], *_compare(before.get_edge_data(u, v), after.get_edge_data(u, v)), False)
        for u, v in pairs
    ]


def _fewer(edges: list[Edge]) -> list[Edge]:
    """At most `MOST_EDGES`: a spanning forest, so that no node comes loose, and then the edited ones first."""
    if len(edges) <= MOST_EDGES:
        return edges
    edges = sorted(edges, key=lambda edge: not edge.change)
    pieces, needed = nx.utils.UnionFind(), set()
    for edge in edges:
        if pieces[edge.source] != pieces[edge.target]:
            pieces.union(edge.source, edge.target)
            needed.add(edge)
    return sorted(edges, key=lambda edge: edge not in needed)[:MOST_EDGES]


def _with_room(edges: list[Edge]) -> list[Edge]:
    """Label every edge if they are few, and otherwise the edited ones."""
    wanting = [edge for edge in edges if any(edge.labels)]
    if len(wanting) > MOST_EDGE_LABELS:
        wanting = [edge for edge in wanting if edge.change][:MOST_EDGE_LABELS]
    roomy = set(wanting)
    return [edge._replace(labelled=True) if edge in roomy else edge for edge in edges]


def _compare(old: Attributes, new: Attributes) -> tuple[str, Sides]:
    if old is None or new is None:
        return "added" if old is None else "removed", (_label(old), _label(new))
    weights, types = (old.get("weight", 1.0), new.get("weight", 1.0)), (old.get("type"), new.get("type"))
    moves = []
    if weights[0] != weights[1]:
        moves.append(f"{weight_text(*weights)}→{weight_text(*weights[::-1])}")
    if types[0] != types[1]:
        moves.append("→".join(f"‹{clipped(kind or '', 12)}›" for kind in types))
    if not moves:
        return "", (_label(old), _label(new))
    return "retyped" if weights[0] == weights[1] else "reweighted", (_label(old), " ".join(moves))


def _label(item: Attributes) -> str | None:
    """Types are bracketed, since they are often numbers too."""
    if item is None:
        return None
    weight, kind = item.get("weight", 1.0), item.get("type")
    return " ".join([weight_text(weight)] * (weight != 1) + ([f"‹{clipped(kind, 12)}›"] if kind else []))
