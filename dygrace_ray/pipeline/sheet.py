"""The table of graphs most worth labelling, which a person fills in and `--answers` reads back."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.labels import class_named, label_text
from dygrace_ray.graphs.store import Store
from dygrace_ray.importers.text import spreadsheet_safe
from dygrace_ray.pipeline.folder import Run

SHEET = "to_label.csv"
_KEY = re.compile(r"s(\d+)g(\d+)")


def write_sheet(run: Run) -> None:
    """Spreadsheets turn `007` into 7, so each row also has a `key` that survives them."""
    sheet = run.location / SHEET
    if sheet.exists() and _is_filled(sheet.read_bytes()):
        # Somebody's work: set it aside rather than overwrite it.
        names = (run.location / f"to_label-filled-{number}.csv" for number in range(1, 10**6))
        sheet.move(next(name for name in names if not name.exists()))
    rows = [
        (*spreadsheet_safe(pa.array([record.snapshot, graph_id])).to_pylist(), "", f"s{index}g{position}")
        for index, record in enumerate(run.records)
        for position, graph_id in record.to_label
    ]
    if not rows:
        sheet.remove()
        return
    text = io.StringIO()
    csv.writer(text).writerows([("snapshot", "graph_id", "label", "key"), *rows])
    sheet.write_bytes(text.getvalue().encode())


def read_answers(path: str, store: Store, classes: Sequence[str]) -> dict[str, dict[str, str]]:
    """The filled-in rows, by snapshot and graph id. Labels must be among `classes`, if there are any yet."""
    from dygrace_ray.importers.tables import read_small_table

    answers: dict[str, dict[str, str]] = {}
    for row in read_small_table(path, ["snapshot", "graph_id", "label"], ["key"]).to_dict("records"):
        if (label := label_text(row["label"])) is None:
            continue
        snapshot, graph_id = _keyed(store, str(row.get("key"))) or (row["snapshot"], row["graph_id"])
        if classes and (label := class_named(label, classes)) is None:
            raise InputError(
                f"{path} gives graph {graph_id!r} the label {row['label']!r}. Choose from: {', '.join(classes)}."
            )
        if answers.setdefault(snapshot, {}).setdefault(graph_id, label) != label:
            raise InputError(f"{path} gives graph {graph_id!r} of snapshot {snapshot} two labels. Keep one.")
    if not answers:
        raise InputError(f"{path} has no labels. Fill in its label column.")
    for name, labels in answers.items():
        missing = set(labels) - set(store[name].locate(list(labels)))
        if missing:
            raise InputError(
                f"{path}: snapshot {name} has no graph {min(missing, key=str)!r}. Check that row."
            )
    return answers


def _keyed(store: Store, key: str) -> tuple[str, str] | None:
    found = _KEY.fullmatch(key)
    if not found or int(found[1]) >= len(store.snapshots):
        return None
    snapshot = store.snapshots[int(found[1])]
    for number, rows in snapshot.by_part(np.array([int(found[2])])):
        return snapshot.name, snapshot.parts[number].ids_and_labels()[0][rows[0]].as_py()
    return None


def _is_filled(content: bytes) -> bool:
    rows = list(csv.reader(io.StringIO(content.decode(errors="replace"))))
    return any(len(row) != 4 or row[2] for row in rows[1:])
