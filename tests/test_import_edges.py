import csv
import gzip
import io
import os
import random
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from dygrace_ray.cli.main import main
from dygrace_ray.errors import InputError
from dygrace_ray.graphs.arrow import fingerprint
from dygrace_ray.graphs.batch import MAX_NODES, by_snapshot
from dygrace_ray.graphs.nx import from_networkx
from dygrace_ray.graphs.store import Store
from dygrace_ray.importers import grouping, text
from dygrace_ray.importers.edges import read_edges
from dygrace_ray.importers.frames import from_frames
from dygrace_ray.importers.options import Spelling
from dygrace_ray.importers.tables import read_small_table
from tests.samples import random_graphs, real_data

HEADER = "snapshot,graph_id,source,target,weight\n"
EDGES = HEADER + "2,007,NA,null,1.5\n2,7,a,é,-2\n10,7,a,a,0\n"


@pytest.fixture
def read(tmp_path):
    def read(edges=EDGES, graphs=None, nodes=None, **options):
        paths = {}
        for name, content in {"edges": edges, "graphs": graphs, "nodes": nodes}.items():
            if content is not None:
                paths[name] = tmp_path / f"{name}.csv"
                paths[name].write_bytes(content if isinstance(content, bytes) else content.encode())
        return by_snapshot(read_edges(**paths, **options))

    return read


def digests(snapshots):
    return [(name, fingerprint(batch)) for name, batch in snapshots.items()]


def test_ids_are_text_and_snapshots_are_in_natural_order(read):
    snapshots = read()
    assert list(snapshots) == ["2", "10"]
    assert snapshots["2"].ids.to_pylist() == ["7", "007"]
    assert snapshots["2"].node_ids.to_pylist() == ["a", "é", "NA", "null"]
    assert snapshots["2"].weights.tolist() == [-2, 1.5]


@pytest.mark.parametrize("directed", [False, True])
def test_shuffled_rows_in_small_blocks_give_networkxs_graphs(read, monkeypatch, directed):
    monkeypatch.setattr(grouping, "_BLOCK_ROWS", 13)
    monkeypatch.setattr(text, "_BLOCK_BYTES", 4096)
    rng, expected = random.Random(0), {}
    edges, graphs, nodes = [], [], []
    for snapshot in ("9", "10"):
        drawn = random_graphs(int(snapshot), 20, 12, directed, weighted=True, typed=True)
        for name, graph in enumerate(drawn):
            graph.graph["label"] = rng.choice([None, "yes", 1])
            graphs.append([snapshot, name, {1: "1.0"}.get(graph.graph["label"], graph.graph["label"])])
            for node, data in graph.nodes(data=True):
                data["age"] = rng.choice([np.nan, rng.random()])
                nodes += [[snapshot, name, node, data["type"], data["age"]]] * rng.randint(1, 2)
            for u, v, data in graph.edges(data=True):
                ways = [(u, v)] if directed else rng.sample([(u, v), (v, u)], rng.randint(1, 2))
                edges += [[snapshot, name, *way, data["weight"] or "-0.0", data["type"]] for way in ways]
        expected[snapshot] = from_networkx(drawn)

    def table(header, rows):
        out = io.StringIO()
        csv.writer(out).writerows([["snapshot", "graph_id", *header.split()], *rng.sample(rows, len(rows))])
        return out.getvalue()

    files = table("source target weight type", edges), table("label", graphs), table("node type age", nodes)
    assert digests(read(*files, directed=directed)) == digests(expected)


@pytest.mark.parametrize(
    "saved",
    [
        *(EDGES.replace(",", separator) for separator in (";", "\t", "|", "  ", ", ")),
        *(
            EDGES.replace("\n", end)
            for end in ("\r\n", "\r", ",\n", "\n\n", "\n  \n", "\n,,,,\n", "\n# remark\n")
        ),
        "\ufeff" + EDGES.strip(),
        "Edges, by graph_id\n\n" + EDGES,
        "# snapshot graph_id source target and more\n# " + EDGES,
        EDGES.replace(HEADER, ' Snapshot ,Graph ID,SOURCE, "Target",Weight\n'),
        EDGES.replace(",a,é,", ', "a", e\u0301 ,').replace("-2", "−2e0"),
        EDGES + EDGES,
    ],
)
def test_tables_as_people_save_them(read, saved):
    assert digests(read(saved)) == digests(read())


def test_options_settle_names_and_decimal_commas(read):
    saved = EDGES.replace(",", ";").replace("1.5", "1,5").replace("source;target", "target;to') --")
    spelling = Spelling({"source": "target", "target": "to') --"}, decimal_comma=True)
    assert digests(read(saved, spelling=spelling)) == digests(read())
    with pytest.raises(InputError, match=r"row 2: weight is '1\.5'"):
        read(spelling=Spelling(decimal_comma=True))
    with pytest.raises(InputError, match="no column 'w'"):
        read(spelling=Spelling({"weight": "w"}))


def test_gzip_parquet_and_frames_give_the_same_graphs(read, tmp_path):
    content = HEADER + "2020-01-31,7,1,2,3\n2020-02-01,12,10,2,1\n"
    expected = digests(read(content))
    odd = tmp_path / "it's [a] *.CSV.GZ"
    odd.write_bytes(gzip.compress(content.encode()))
    assert digests(by_snapshot(read_edges(odd))) == expected
    frame = pd.read_csv(io.StringIO(content), parse_dates=["snapshot"])
    frame = frame.astype({"graph_id": "category", "source": float, "target": "Int64"})
    frame.to_parquet(tmp_path / "edges.parquet")
    assert digests(by_snapshot(read_edges(tmp_path / "edges.parquet"))) == expected
    mixed = frame.assign(source=["1", 10.0], snapshot=frame.snapshot.dt.to_period("D"))
    for variant in (frame, frame.set_index(["snapshot", "graph_id"]), mixed):
        assert digests(from_frames(variant)) == expected
    with pytest.raises(InputError, match=r"the edges frame, row 1: source is 1e\+18.*lost digits"):
        from_frames(frame.assign(source=[1, 1e18]))


@pytest.mark.parametrize(
    ("names", "order", "expected"),
    [
        (["13/01/2024", "02/03/2023"], None, ["2023-03-02", "2024-01-13"]),
        (["1/13/2024 5:30 PM", "2/3/2023"], None, ["2023-02-03", "2024-01-13T17:30:00"]),
        (["01/02/24", "03.04.2023"], "dmy", ["2023-04-03", "2024-02-01"]),
        (["5 Jan 2024", "March 2nd, 2023"], None, ["2023-03-02", "2024-01-05"]),
        (["2024/1/5", "2024-01-05T00:30+01:00"], None, ["2024-01-04T23:30:00", "2024-01-05"]),
        (["Feb 2024", "12/2023"], None, ["2023-12", "2024-02"]),
        (["Q1 2024", "Q4 2023"], None, ["2023-Q4", "2024-Q1"]),
        (["week 10", "week 9"], None, ["week 9", "week 10"]),
    ],
)
def test_dates_sort_as_dates(read, names, order, expected):
    content = HEADER + "".join(f'"{name}",g,a,b,1\n' for name in names)
    assert list(read(content, spelling=Spelling(date_order=order))) == expected


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"edges": EDGES.replace("target", "to")},
            r"edges\.csv has no column 'target'.*--columns target=NAME",
        ),
        ({"edges": EDGES.replace("weight", "Source")}, "2 columns named 'source'"),
        *(
            ({"edges": f"{EDGES}\n# x\n2,7,b,c,{bad}\n"}, r"edges\.csv, row 7: weight is")
            for bad in ("nan", "inf", "1e999", "", "x")
        ),
        ({"edges": EDGES + '2,7,b,c,"1,5"\n'}, "row 5.*--decimal-comma"),
        (
            {"edges": EDGES + "2,7,é,a,3\n"},
            r"rows 3 and 5: the edge .* graph '7' in snapshot 2 has two weights.*--directed",
        ),
        ({"edges": EDGES + "2,7,,c,1\n"}, "row 5: source is empty"),
        ({"edges": EDGES + "2,7,b,c\n"}, "row 5 has 4 cells"),
        ({"edges": 'snapshot,graph_id,source,target\n1,g,a,"b\n1,g,b,c\n'}, "row 2.*quote is not closed"),
        ({"edges": "1,g,a,b,1\n" + EDGES}, "row 1 looks like data"),
        ({"edges": EDGES.encode("latin-1")}, "UTF-8"),
        ({"edges": "\n"}, "is empty"),
        ({"edges": HEADER + "01/02/2024,g,a,b,1\n"}, "row 2.*'01/02/2024'.*--date-order"),
        ({"edges": HEADER + "1/2/24,g,a,b,1\n"}, "two-digit year"),
        ({"edges": HEADER + "31/02/2024,g,a,b,1\n"}, "not a date"),
        ({"edges": HEADER + "13/02/2024,g,a,b,1\n02/14/2024,g,a,b,1\n"}, "row 3.*another order"),
        ({"edges": HEADER + "Jan,g,a,b,1\nFeb,g,a,b,1\n"}, "sort by alphabet"),
        ({"edges": EDGES + "2.0,g,a,b,1\n"}, "same number as '2'"),
        (
            {"graphs": "snapshot,graph_id,label\n2,7,1\n2,8,1\n"},
            r"graphs\.csv, row 3: a label for an unknown graph, '8'",
        ),
        ({"graphs": "snapshot,graph_id,label\n2,7,1\n2,7,0\n"}, "rows 2 and 3.*two labels"),
        ({"nodes": "snapshot,graph_id,node,age\n2,7,a,1\n2,7,a,2\n"}, r"nodes\.csv, rows 2 and 3: node 'a'"),
        ({"nodes": "snapshot,graph_id,node,age\n2,7,a,1\n2,7,b,old\n"}, "row 3: age is 'old'.*--features"),
    ],
)
def test_bad_input_is_named(read, files, message):
    with pytest.raises(InputError, match=message):
        read(**files)


def test_rows_are_numbered_across_blocks(read, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_BYTES", 256)
    with pytest.raises(InputError, match="row 902: weight"):
        read(HEADER + "1,g,a,b,1\n# remark\n\n" * 300 + "1,g,a,c,x\n" + "# remark\n1,g,a,b,1\n" * 9)


def test_graphs_without_edges(read):
    graphs = "snapshot,graph_id,label\n1,lone,0\n1,empty,1\n"
    batch = read(HEADER, graphs, "snapshot,graph_id,node\n1,lone,a\n", keep_empty=True)["1"]
    assert (batch.ids.to_pylist(), batch.labels.to_pylist()) == (["lone", "empty"], ["0", "1"])
    assert (batch.node_counts.tolist(), batch.edge_counts.tolist()) == ([1, 0], [0, 0])


def test_what_may_surprise_is_noted(read, caplog):
    edges = "snapshot,graph_id,source,target,amount\n1,g,1,2.0,5\n1,g,2,3,5\n"
    nodes = ",SNAPSHOT,GRAPH_ID,NODE,NAME,AGE\n0,1,g,1,Ann,30\n"
    assert read(edges, "snapshot,graph_id,label\n1,g,NA\n", nodes)["1"].feature_names == ("age",)
    for words in (
        "['amount'] are not used",
        "['NAME'] are not",
        "7 and 7.0",
        "['NA'] is a class",
        "are not in",
    ):
        assert words in caplog.text


def test_a_small_table_is_all_text(tmp_path):
    (tmp_path / "sheet.csv").write_text("Graph_ID;label\n007;\n'=1+1;NA\n")
    table = read_small_table(tmp_path / "sheet.csv", ["graph_id", "label"], ["key"])
    assert table.to_numpy().tolist() == [["007", None, None], ["=1+1", "NA", None]]


def test_the_command_refuses_a_large_graph_and_leaves_nothing(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    star = nx.to_pandas_edgelist(nx.star_graph(MAX_NODES)).assign(snapshot=1, graph_id="hub")
    star.to_csv("edges.csv")
    with pytest.raises(SystemExit, match="2"):
        main(["import", "edges", "edges.csv", "--out", "store"])
    assert "Graph 'hub' in snapshot 1 has 50,001 nodes" in capsys.readouterr().err
    assert os.listdir() == ["edges.csv"]


def test_dblp(tmp_path):
    data = real_data("dblp")
    tables = [f"{data}/edges.csv.gz", f"--graphs={data}/graphs.csv", f"--nodes={data}/nodes.csv.gz"]
    with pytest.raises(SystemExit, match="0"):
        main(["import", "edges", *tables, f"--out={tmp_path}"])
    batches = [snapshot.load() for snapshot in Store.open(tmp_path).snapshots]
    assert [len(batch) for batch in batches] == [739] * 11
    assert sum(batch.weights.sum() for batch in batches) == pd.read_csv(tables[0]).weight.sum()


def test_the_commands_load_nothing_heavy_for_help():
    script = "import sys, dygrace_ray.cli.importing; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
