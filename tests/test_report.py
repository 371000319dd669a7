"""The report's content and file. `test_report_browser.py` opens it."""

import json
import re
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import pytest

from dygrace_ray import InputError
from dygrace_ray.cli.main import main
from dygrace_ray.pipeline.folder import Run
from dygrace_ray.pipeline.tables import read_all
from dygrace_ray.report import page, rows, sample
from dygrace_ray.report.patterns import EditTally, servers
from dygrace_ray.search.script import Edit
from dygrace_ray.storage.location import Location
from tests.report_runs import AWKWARD, EDITED, awkward_run, drifting_run  # noqa: F401
from tests.runs import table


def written(run, folder, graph_ids=()):
    page.write_report(run, Location.of(folder / "report.html"), graph_ids)
    return (folder / "report.html").read_text("utf-8")


def data_in(text):
    return json.loads(re.search(r'<script type="application/json" id="data">(.*?)</script>', text, re.S)[1])


@pytest.fixture
def few(monkeypatch):
    monkeypatch.setattr(sample, "MOST_GRAPHS", 6)


@pytest.mark.parametrize("name", ["drifting", "awkward"])
def test_each_drawing_holds_as_many_edits_as_the_reported_distance(name, request, tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "MOST_GRAPHS", 25)
    run = request.getfixturevalue(name)
    firsts = table(run, "explanations").query("rank == 1").set_index(["snapshot", "graph_id"])
    graphs = data_in(written(run, tmp_path))["graphs"]
    assert {entry["class"] for _, entries in graphs for entry in entries} == set(firsts.graph_class)
    for graph_id, entries in graphs:
        for entry in entries:
            row, route = firsts.loc[entry["snapshot"], graph_id], entry["routes"][-1]
            assert (entry["class"], entry["counterfactual"]) == (row.graph_class, row.counterfactual_id)
            assert len(route["sentences"]) + route["more"] == row.distance
            drawing = route["drawing"]
            looks = [item[-1] for item in drawing["nodes"] + drawing["edges"]]
            marked = sum(max(1, (labels[1] or "").count("→")) for change, labels, _ in looks if change)
            assert drawing["partial"] or marked == row.distance


def test_asked_graphs_come_first_and_edited_ones_next(drifting, tmp_path, few):
    text = written(drifting, tmp_path, ["71", "70", "71"])
    graphs = dict(data_in(text)["graphs"])
    assert list(graphs)[:2] == ["71", "70"] and set(list(graphs)[2:6]) == set(EDITED)
    assert [entry["snapshot"] for entry in graphs["70"]] == ["0", "1", "2"]
    assert [route["name"] for route in graphs["3"][0]["routes"]] == [
        "Minimal edits",
        "Retrieved counterfactual",
    ]
    assert f"{3 * len(graphs)} of 240 explanations" in text


def test_patterns_agree_with_the_tables(drifting):
    edits, tally = table(drifting, "edits").query("answer == 1"), EditTally.of(drifting)
    assert tally.tried == tally.verified == tally.answered.total() == 3 * len(EDITED)
    assert tally.oracle_calls == edits.query("step == 1").oracle_calls.sum()
    for name, own in edits.groupby("graph_class"):
        assert sorted(count for _, count in tally.commonest(name)) == sorted(own.op.value_counts())
    firsts = table(drifting, "explanations").query("rank == 1 and snapshot == '2'")
    counts, classes = Counter(firsts.counterfactual_id), dict(firsts[["graph_id", "graph_class"]].to_numpy())
    top = servers(drifting, 2)
    assert [server.queries for server in top] == [count for _, count in counts.most_common(len(top))]
    assert all(server[1:] == (classes[server.graph_id], counts[server.graph_id]) for server in top)


def test_the_tally_gives_mean_new_weights():
    tally = EditTally()
    tally.add_script("a", [Edit("set_weight", "1", "2", 2.0), Edit("set_weight", "2", "3", 5.0)])
    tally.add_script("a", [Edit("remove_node", "1")])
    assert [(count, tally.mean_weight("a", kind)) for kind, count in tally.commonest("a")] == [
        (2, 3.5),
        (1, None),
    ]


def test_histograms_hold_every_graph_and_show_the_drift(drifting, tmp_path, few):
    calm, moved = data_in(written(drifting, tmp_path))["shifts"]
    assert (calm["before"], calm["after"], moved["after"]) == (0, 1, 2)

    def gap(shift):
        for each in shift["histograms"]:
            assert sum(each["before"]) == pytest.approx(1000, abs=20) == sum(each["after"])
        pairs = (
            pair for each in shift["histograms"] for pair in zip(each["before"], each["after"], strict=True)
        )
        return sum(abs(before - after) for before, after in pairs)

    assert gap(moved) > gap(calm)


def test_the_page_does_not_depend_on_the_shards(drifting, tmp_path, monkeypatch, few):
    whole = written(drifting, tmp_path)
    shutil.copytree(drifting.location.path, tmp_path / "run")
    run = Run.open(tmp_path / "run")
    for name in ("explanations", "errors", "changes", "edits"):
        for index in range(3):
            joined, folder = read_all(run.shards(name, index)), run.folder(name, index)
            folder.remove()
            for start in range(0, len(joined), 7):
                (folder / f"{start:06d}.parquet").write_table(joined.slice(start, 7))
    monkeypatch.setattr(rows, "PIECE_ROWS", 10)
    assert written(run, tmp_path) == whole


def test_the_sample_gives_way_to_the_size_limit_and_asked_graphs_do_not(drifting, tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "MOST_GRAPHS", 20)
    monkeypatch.setattr(page, "MOST_BYTES", 100_000)
    text = written(drifting, tmp_path, ["70"])
    graphs = dict(data_in(text)["graphs"])
    assert len(text.encode()) <= 100_000 and "70" in graphs and 1 < len(graphs) < 20
    with pytest.raises(InputError, match=r"room for \d+ of the 20 graphs"):
        written(drifting, tmp_path, [str(number) for number in range(20)])
    assert (tmp_path / "report.html").read_text("utf-8") == text


def test_a_run_without_edits_says_so_and_how_to_get_them(awkward, tmp_path, few):
    text = written(awkward, tmp_path, AWKWARD[:1])
    assert "This run has no minimal edits" in text and "dygrace edit RUN" in text
    assert "edits toward retrieved counterfactuals" in text and "Remove an edge" in text
    assert text.count("<script") == text.count("</script") == 2


def test_one_snapshot_makes_a_report(drifting, tmp_path, few):
    assert "nothing to compare" in written(replace(drifting, records=drifting.records[:1]), tmp_path)


def test_only_a_report_is_replaced(drifting, tmp_path, capsys, few):
    def report(out, *more):
        with pytest.raises(SystemExit) as stopped:
            main(["report", str(drifting.location), "--out", str(out), *more])
        return stopped.value.code, capsys.readouterr().err

    out, theirs = tmp_path / "new" / "report.html", tmp_path / "notes.html"
    theirs.write_text("<p>my notes on dygrace-ray</p>")
    assert report(out) == report(out) == (0, "")
    for path, message in ((theirs, "left alone"), (tmp_path, "not a file")):
        status, error = report(path)
        assert status == 2 and message in error
    assert theirs.read_text() == "<p>my notes on dygrace-ray</p>"
    status, error = report(tmp_path / "other.html", "--graph", "nobody")
    assert status == 2 and "'nobody'" in error and not (tmp_path / "other.html").exists()


def test_the_report_needs_no_model_torch_or_ray(drifting, tmp_path):
    shutil.copytree(drifting.location.path, tmp_path / "run", ignore=shutil.ignore_patterns("checkpoints"))
    code = (
        "import sys; from dygrace_ray.cli.reporting import report; from dygrace_ray.report import sample;"
        "sample.MOST_GRAPHS = 4; report('run', 'report.html');"
        "assert not {'torch', 'ray', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert (tmp_path / "report.html").exists()
