import shutil

import pyarrow as pa
import pytest
from matplotlib.text import Text

from dygrace_ray import draw_explanation
from dygrace_ray.cli.main import main
from dygrace_ray.edits.table import SCHEMA, reason_row
from dygrace_ray.pipeline.folder import Run
from dygrace_ray.pipeline.tables import read_all
from dygrace_ray.report.page import write_report
from tests.report_runs import AWKWARD, awkward_run, drifting_run  # noqa: F401
from tests.runs import table


@pytest.fixture
def show(capsys):
    def call(run, *arguments, status=0):
        with pytest.raises(SystemExit) as stopped:
            main(["show", str(run.location), *map(str, arguments)])
        printed = capsys.readouterr()
        assert stopped.value.code == status, printed.err
        return printed.err if status else printed.out

    return call


def rows(run, name, graph_id, snapshot):
    frame = table(run, name)
    return frame[(frame.graph_id == graph_id) & (frame.snapshot == snapshot)]


def steps(text):
    return [
        line.partition(". ")[2] for line in text.splitlines() if line.partition(". ")[0].strip().isdigit()
    ]


def test_it_prints_the_class_the_counterfactuals_and_every_answer(show, drifting):
    text, found = show(drifting, "3", "--snapshot", "1"), rows(drifting, "explanations", "3", "1")
    assert text.startswith(f"Graph 3 has class {found.graph_class.iloc[0]} in snapshot 1.")
    lines = [line.split()[:4] for line in text.splitlines()]
    for row in found.itertuples():
        assert [str(row.rank), row.counterfactual_id, row.counterfactual_class, str(row.distance)] in lines
    edits = rows(drifting, "edits", "3", "1")
    assert text.count("verified by the oracle") == edits.answer.nunique()
    for step, edit in zip(steps(text), edits.itertuples(), strict=True):
        assert step.lower().startswith(f"{edit.op.replace('_', ' ')} {edit.source}")


def test_without_edits_it_prints_the_retrieved_script_and_the_way_to_fewer(show, drifting):
    text = show(drifting, "70")
    assert "in snapshot 2." in text and f"dygrace edit {drifting.location}" in text
    assert len(steps(text)) == rows(drifting, "explanations", "70", "2").distance.iloc[0]


def test_a_long_script_is_cut_unless_it_is_asked_for(show, awkward):
    distance = rows(awkward, "explanations", "g39", awkward.records[-1].snapshot).distance.iloc[0]
    assert f"and {distance - 25:,} more" in show(awkward, "g39")
    assert len(steps(show(awkward, "g39", "--retrieved"))) == distance


def test_a_graph_with_no_counterfactual_and_no_edits_gets_the_reasons(show, drifting, tmp_path):
    shutil.copytree(drifting.location.path, tmp_path / "run")
    run = Run.open(tmp_path / "run")
    whole = read_all(run.shards("explanations", 2))
    alone = {"snapshot": "2", "graph_id": "70", "graph_class": "0"}
    kept = [row for row in whole.to_pylist() if row["graph_id"] != "70"]
    kept.append(alone | {"rank": 1, "status": "none", "reason": "all are alike"})
    run.shards("explanations", 2)[0].content.write_table(pa.Table.from_pylist(kept, whole.schema))
    failed = pa.Table.from_pylist([alone | reason_row("the budget ran out")], SCHEMA)
    (run.folder("edits", 2) / "000000070.parquet").write_table(failed)
    text = show(run, "70", "--plot", tmp_path / "70.png")
    assert "No counterfactual: all are alike." in text and "No minimal edits: the budget ran out." in text
    write_report(run, run.location / "report.html", ["70"])
    assert "12 of the 13 graphs tried" in (tmp_path / "run" / "report.html").read_text("utf-8")


def test_ids_stay_text_and_the_last_snapshot_with_the_graph_is_the_default(show, awkward):
    assert f"Graph {AWKWARD[0]} has class {AWKWARD[0]} in snapshot <b>first</b>." in show(awkward, AWKWARD[0])
    assert "Graph [red] has class $x$ in snapshot $2$ </script>." in show(awkward, "[red]")
    text = show(awkward, "\x1b[31m")
    assert "\x1b" not in text and "Graph \\x1b[31m has" in text


def test_unknown_ids_and_snapshots_are_named(show, awkward):
    assert "no graph '7' in any snapshot" in show(awkward, "7", status=2)
    assert "no snapshot '9'" in show(awkward, "007", "--snapshot", "9", status=2)
    assert "no graph" in show(awkward, AWKWARD[0], "--snapshot", awkward.records[1].snapshot, status=2)


def test_plot_replaces_only_its_own_picture(show, awkward, tmp_path):
    ours, theirs = tmp_path / "ours.png", tmp_path / "theirs.png"
    show(awkward, "$x$", "--plot", ours)
    first = ours.read_bytes()
    show(awkward, "$\\frac{$", "--plot", ours)
    assert first.startswith(b"\x89PNG") and ours.read_bytes() != first
    draw_explanation(awkward, "007").savefig(theirs)
    before = theirs.read_bytes()
    assert "left alone" in show(awkward, "007", "--plot", theirs, status=2)
    assert theirs.read_bytes() == before
    assert ".png" in show(awkward, "007", "--plot", tmp_path / "picture.svg", status=2)


def test_the_function_draws_minimal_edits_unless_asked_for_the_retrieved_graph(drifting):
    def words(**options):
        figure = draw_explanation(drifting.location.path, 3, snapshot=0, **options)
        return " ".join(text.get_text() for text in figure.findobj(Text))

    assert "in snapshot 0" in words() and "verified by the oracle" in words()
    assert "first retrieved counterfactual" in words(retrieved=True)
