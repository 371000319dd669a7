import pytest

from dygrace_ray.cli.main import main
from dygrace_ray.errors import InputError
from dygrace_ray.graphs.batch import by_snapshot
from dygrace_ray.graphs.nx import to_networkx
from dygrace_ray.importers.tu import read_tu
from tests.samples import real_data

FILES = {
    "A": "1, 2\n2, 1\n4, 3\n3, 4\n",
    "graph_indicator": "1\n1\n2\n2\n3\n",
    "graph_labels": "1\n-1\n1\n",
    "node_labels": "0, 1\n0, 2\n0, 1\n0, 1\n3, 1\n",
    "node_attributes": "1.5, 2\n3, 4\n5, 6\n7, 8\n9, nan\n",
    "edge_labels": "0\n0\n7\n7\n",
    "edge_attributes": "0.5\n0.5\n2\n2\n",
}


@pytest.fixture
def read(tmp_path):
    def read(files=None, **options):
        for part, content in (FILES | (files or {})).items():
            if content is not None:
                (tmp_path / f"SET_{part}.txt").write_text(content)
        return by_snapshot(read_tu(tmp_path, **options))

    return read


def test_types_attributes_and_labels_are_kept(read):
    graphs = to_networkx(read()["0"])
    assert [tuple(graph.graph.values()) for graph in graphs] == [("1", "1"), ("2", "-1"), ("3", "1")]
    assert graphs[0].nodes["2"] == {"type": "0,2", "x0": 3, "x1": 4}
    assert list(graphs[1].edges(data=True)) == [("3", "4", {"weight": 2, "type": "7"})]
    assert list(graphs[2]) == ["5"]


def test_one_of_several_edge_attributes_is_the_weight(read, caplog):
    files = {"edge_attributes": "1, 5\n1, 5\n2, 6\n2, 6\n"}
    assert read(files, weight_column=2)["0"].weights.tolist() == [5, 6]
    assert read(files)["0"].weights.tolist() == [1, 1]
    assert "--weight-column" in caplog.text


def test_a_split_in_the_files_order(read):
    assert [batch.ids.to_pylist() for batch in read(snapshots=2, in_order=True).values()] == [
        ["1", "2"],
        ["3"],
    ]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"graph_indicator": None}, "no file that ends in _graph_indicator.txt"),
        ({"A": "1, 2\n2, 3\n"}, "row 2: the edge joins two graphs"),
        ({"A": "1, 2\n0, 1\n"}, "row 2: column 1 is '0'"),
        ({"graph_labels": "1\n"}, "has 1 rows and needs 3"),
        ({"edge_labels": "0\n1\n7\n7\n"}, "rows 1 and 2.*two types"),
    ],
)
def test_damaged_sets_are_named(read, files, message):
    with pytest.raises(InputError, match=message):
        read(files)


def test_mutag_splits_by_class_and_info_counts_it(tmp_path, capsys):
    for command in (
        ["import", "tu", real_data("MUTAG"), "--snapshots=2", "--out", tmp_path],
        ["info", tmp_path],
    ):
        with pytest.raises(SystemExit, match="0"):
            main(list(map(str, command)))
    *_, first, second, mean = (line.split() for line in capsys.readouterr().out.splitlines())
    assert sorted([first[-2:], second[-2:]]) == [["31", "63"], ["32", "62"]]
    assert (mean[1], mean[2], mean[5]) == ("94", "17.93", "19.79")  # as TUDataset publishes them
