"""The table of graphs most worth labelling, which a person fills in and `--answers` reads back."""

import csv
import hashlib
import io
import itertools

import pyarrow as pa

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.labels import class_named, label_text
from dygrace_ray.graphs.store import Store
from dygrace_ray.importers.text import spreadsheet_safe
from dygrace_ray.pipeline.folder import Run
from dygrace_ray.storage.location import Location


def blank_sheet(run: Run) -> Location:
    """The first of the sheets' names under which nobody has filled anything in."""
    names = itertools.chain(["to_label.csv"], (f"to_label-{number}.csv" for number in itertools.count(2)))
    sheets = (run.location / name for name in names)
    return next(sheet for sheet in sheets if not (sheet.exists() and _is_filled(sheet.read_bytes())))


def write_sheet(run: Run) -> None:
    """Spreadsheets turn `007` into 7, so each row also has a `key` that survives them."""
    rows = [
        (
            *spreadsheet_safe(pa.array([record.snapshot, graph_id])).to_pylist(),
            "",
            _key(record.snapshot, graph_id),
        )
        for record in run.records
        for graph_id in record.to_label
    ]
    if not rows:
        blank_sheet(run).remove()
        return
    text = io.StringIO()
    csv.writer(text).writerows([("snapshot", "graph_id", "label", "key"), *rows])
    blank_sheet(run).write_bytes(text.getvalue().encode())


def read_answers(path: str, store: Store, run: Run) -> dict[str, dict[str, str]]:
    """The filled-in rows, by snapshot and graph id."""
    from dygrace_ray.importers.tables import read_small_table

    classes = list(run.records[-1].classes) if run.records else []
    asked = [*((record.snapshot, record.to_label) for record in run.records), *run.answers.items()]
    keyed = {_key(name, graph_id): (name, graph_id) for name, ids in asked for graph_id in ids}
    answers: dict[str, dict[str, str]] = {}
    for row in read_small_table(path, ["snapshot", "graph_id", "label"], ["key"]).to_dict("records"):
        if (label := label_text(row["label"])) is None:
            continue
        key = label_text(row.get("key"))
        snapshot, graph_id = keyed.get(key or "", (row["snapshot"], row["graph_id"]))
        about = f"{path} gives graph {graph_id!r} of snapshot {snapshot}"
        if key not in (None, _key(snapshot, graph_id)):
            raise InputError(f"{about} the key of another graph. Check the id, and empty that row's key.")
        if classes and (label := class_named(label, classes)) is None:
            raise InputError(f"{about} the label {row['label']!r}. Choose from: {', '.join(classes)}.")
        if answers.setdefault(snapshot, {}).setdefault(graph_id, label) != label:
            raise InputError(f"{about} two labels. Keep one.")
    if not answers:
        raise InputError(f"{path} has no labels. Fill in its label column.")
    for name, labels in answers.items():
        if missing := set(labels) - set(store[name].locate(list(labels))):
            raise InputError(
                f"{path}: snapshot {name} has no graph {min(missing, key=str)!r}. Check that row."
            )
    return answers


def _key(snapshot: str, graph_id: str) -> str:
    return "k" + hashlib.sha256(repr((snapshot, graph_id)).encode()).hexdigest()[:12]


def _is_filled(content: bytes) -> bool:
    rows = list(csv.reader(io.StringIO(content.decode(errors="replace"), newline="")))
    return any(len(row) != 4 or row[2] for row in rows[1:])
