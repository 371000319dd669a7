"""Edits and numbers in plain words."""

import networkx as nx

from dygrace_ray.search.script import Edit, Op


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    """Rounded, but never to all or nothing."""
    if 0 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def clipped(text: str, most: int) -> str:
    """One line of at most `most` characters."""
    line = "".join(letter if letter.isprintable() else " " for letter in text[: most + 1])
    return line if len(line) <= most else line[: most - 1] + "…"


def weight_text(weight: float, other: float | None = None) -> str:
    """Short, unless that would make it read the same as a different `other` weight."""
    short = f"{weight:.0f}" if weight.is_integer() and abs(weight) < 1e9 else f"{weight:.4g}"
    return repr(weight) if other not in (None, weight) and short == weight_text(other) else short


def sentence(edit: Edit, query: nx.Graph) -> str:
    """`query` is the graph before any edit."""
    op, source, target, weight, kind = edit
    if target is None:
        item, held = f"node {source}", query.nodes.get(source, {})
    else:
        item = f"edge {source} {'→' if query.is_directed() else '–'} {target}"
        held = query.get_edge_data(source, target, {})
    if op == Op.SET_TYPE:
        return f"Change the type of {item} from {held.get('type') or 'none'} to {kind or 'none'}"
    if op == Op.SET_WEIGHT and weight is not None:
        old = held.get("weight", 1.0)
        verb = "Raise" if weight > old else "Lower"
        return f"{verb} the weight of {item} from {weight_text(old, weight)} to {weight_text(weight, old)}"
    verb = "Add"
    if op in (Op.REMOVE_EDGE, Op.REMOVE_NODE):
        verb, weight, kind = "Remove", held.get("weight"), held.get("type")
    details = [f"weight {weight_text(weight)}"] if weight is not None and weight != 1 else []
    details += [f"type {kind}"] if kind else []
    return f"{verb} {item}" + (f" ({', '.join(details)})" if details else "")


def kind_of_edit(op: str, on_edge: bool, kind: str | None) -> str:
    """What edits have in common once their node ids and weights are left out."""
    item = "an edge" if on_edge else "a node"
    if op == Op.SET_WEIGHT:
        return "Change an edge’s weight"
    if op == Op.SET_TYPE:
        return f"Change {item}’s type to {kind or 'none'}"
    if op in (Op.REMOVE_EDGE, Op.REMOVE_NODE):
        return f"Remove {item}"
    return f"Add {item}" + (f" of type {kind}" if kind else "")
