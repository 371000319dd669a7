import gzip
import itertools
import random
from collections import defaultdict
from datetime import UTC, datetime

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from dygrace_ray.cli.main import main
from dygrace_ray.errors import InputError
from dygrace_ray.graphs.arrow import fingerprint
from dygrace_ray.graphs.batch import MAX_NODES, by_snapshot
from dygrace_ray.graphs.nx import from_networkx, to_networkx
from dygrace_ray.graphs.store import Store
from dygrace_ray.importers import codes, network
from dygrace_ray.importers.events import read_events
from dygrace_ray.importers.options import Spelling
from dygrace_ray.importers.simplices import read_simplices
from tests.samples import real_data

SNAP = "1,2,4,1289241911\n2,3,-2,1389241941\n1,3,1.5,1289243140\n"
NAMES = {
    "year": lambda at: f"{at:%Y}",
    "quarter": lambda at: f"{at:%Y}-Q{(at.month + 2) // 3}",
    "month": lambda at: f"{at:%Y-%m}",
    "week": lambda at: f"{at:%G-W%V}",
    "day": lambda at: f"{at:%F}",
}
COMBINE = {"sum": sum, "mean": np.mean, "min": min, "max": max, "count": len, "one": lambda _: 1}
COMBINE |= {"first": lambda weights: weights[0], "last": lambda weights: weights[-1]}


@pytest.fixture
def read(tmp_path):
    def read(content=SNAP, columns=(), **options):
        (tmp_path / "events.txt.gz").write_bytes(gzip.compress(content.encode()))
        return by_snapshot(read_events(tmp_path / "events.txt.gz", columns, **options))

    return read


def digests(snapshots):
    return [(name, fingerprint(batch)) for name, batch in snapshots.items() if len(batch)]


def reference(
    events, period="year", directed=False, combine="sum", radius=1, min_nodes=1, carry_forward=False
):
    periods = defaultdict(lambda: defaultdict(list))
    for u, v, weight, time in sorted(events, key=lambda event: event[3]):
        pair = (str(u), str(v)) if directed else tuple(sorted([str(u), str(v)]))
        periods[NAMES[period](datetime.fromtimestamp(time, UTC))][pair].append(weight)
    snapshots, egos = {}, {}
    for name, pairs in periods.items():
        whole = nx.DiGraph() if directed else nx.Graph()
        whole.add_weighted_edges_from((*pair, COMBINE[combine](weights)) for pair, weights in pairs.items())
        reach = whole.to_undirected()
        found = {ego: whole.subgraph(nx.ego_graph(reach, ego, radius)).copy() for ego in whole}
        egos = egos | found if carry_forward else found
        ids = sorted((ego for ego in egos if len(egos[ego]) >= min_nodes), key=lambda ego: (len(ego), ego))
        snapshots[name] = from_networkx([egos[ego] for ego in ids], ids=ids)
    return snapshots


@pytest.mark.parametrize(
    "options",
    [
        *({"period": period} for period in NAMES),
        *({"combine": combine} for combine in COMBINE),
        {"directed": True, "period": "month"},
        {"radius": 2, "period": "week", "directed": True},
        {"min_nodes": 3, "carry_forward": True, "period": "week"},
    ],
)
def test_ego_networks_equal_networkxs(read, monkeypatch, options):
    monkeypatch.setattr(network, "PART_SIZE", 40)
    monkeypatch.setattr(codes, "_WAITING_IDS", 10)
    rng = random.Random(str(options))
    times = rng.sample(range(1_607_000_000, 1_611_000_000), 120)  # over a new year with a week 53
    events = [(rng.randrange(18), rng.randrange(18), rng.randint(-3, 3), time) for time in times]
    content = "".join(",".join(map(str, event)) + "\n" for event in events)
    assert digests(read(content, **options)) == digests(reference(events, **options))


def test_bitcoin_otc_with_only_a_period(tmp_path):
    (file,) = real_data("bitcoin-otc").iterdir()
    with pytest.raises(SystemExit, match="0"):
        main(["import", "events", str(file), "--period", "year", "--out", str(tmp_path)])
    store, events = Store.open(tmp_path), pd.read_csv(file, header=None)
    assert [snapshot.name for snapshot in store.snapshots] == [str(year) for year in range(2010, 2017)]
    late = events[events[3] >= datetime(2015, 1, 1, tzinfo=UTC).timestamp()]
    for name, expected in reference(list(late.itertuples(index=False))).items():
        assert fingerprint(store[name].load()) == fingerprint(expected)


def test_sums_do_not_depend_on_row_order(read):
    rows = [f"a,b,{weight},1289241911\n" for weight in (0.1, 1e16, -1e16)]
    assert len({read("".join(order))["2010"].weights[0] for order in itertools.permutations(rows)}) == 1


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        (SNAP, "source,target,weight,time"),
        ("# Ratings: 3\n# From To Rating Time\n" + SNAP.replace(",", "\t") + "#4\t5\t1\t1289243140\n", ""),
        ("% sym\n" + SNAP.replace(",", "  "), ""),
        ("Source;Target;Weight;Time\n" + SNAP.replace(",", ";"), ""),
        *(
            ("from,to,stars,when\n" + SNAP, names)
            for names in ("source,target,weight,time", "from,to,stars,when")
        ),
        ("source,target,rating,time\n" + SNAP, "source,target,weight,time"),
        (SNAP.replace("\n", ",source\n"), "source,target,weight,time,_"),
        (SNAP.replace("\n", "000\n"), ""),
        (SNAP.replace("\n", "000000000\n"), ""),
        ("1,2,4,2010\n2,3,-2,2014\n1,3,1.5,2010\n", ""),
        ("1,2,4,20101108\n2,3,-2,20140109\n1,3,1.5,20101108\n", ""),
        ("1,2,4,2011-01-01T00:30:00+01:00\n2,3,-2,13.01.2014\n1,3,1.5,8 Nov 2010 11:05 PM\n", ""),
    ],
)
def test_logs_as_they_are_published(read, content, columns):
    assert digests(read(content, columns or ())) == digests(read())


def test_parquet_with_timestamps(read, tmp_path):
    frame = pd.DataFrame(
        [row.split(",") for row in SNAP.split()], columns=["from", "target", "weight", "time"]
    )
    frame["time"] = pd.to_datetime(frame.time.astype(int), unit="s", utc=True).dt.tz_convert("Asia/Tokyo")
    frame.to_parquet(tmp_path / "log")
    stream = read_events(tmp_path / "log", spelling=Spelling({"source": "from"}), period="day")
    assert digests(by_snapshot(stream)) == digests(read(period="day"))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("1,2,1289241911,4\n", {}, "which column is which.*--columns"),
        ("1289241911,1,2\n", {}, "which column is which"),
        ("from,to,when\n1,2,1289241911\n", {}, "which column is which"),
        ("target,source,w,time\n" + SNAP, {"columns": "source,target,weight,time"}, "does not fit"),
        (SNAP, {"columns": "source,target,time"}, "does not fit"),
        (SNAP, {"columns": "source,target,rating,time"}, "no header"),
        ("1,2,5\n2,3,9\n", {}, "row 1.*--time-unit"),
        (SNAP + "1,2,1,1289241911000\n", {}, "unit is unclear"),
        (SNAP + "1,2,1,soon\n", {}, "row 4: time is 'soon'"),
        ("1,2,1,\n" + SNAP, {}, "row 1: time is empty"),
        ("1,2,2010\n", {"period": "month"}, "is a year"),
        ("1,2,01/02/2010\n", {}, "row 1.*--date-order"),
        ("1,2,1e300\n", {"time_unit": "s"}, "outside the years"),
        ("1,2,1e308,2010\n" * 2, {"columns": "source,target,weight,time"}, "'1'–'2' add up"),
        (SNAP, {"start": "2020"}, "No events are left"),
        (SNAP, {"end": "2020-13"}, "--end is"),
        (SNAP, {"only": ["9"]}, "None of the egos"),
        (SNAP, {"sample": 1.5}, "--sample is"),
    ],
)
def test_doubt_is_refused(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_hubs_work_up_to_the_limit(read):
    rows = [f"hub,{leaf},2010\n" for leaf in range(MAX_NODES)]
    assert read("".join(rows[1:]))["2010"].node_counts.max() == MAX_NODES
    with pytest.raises(InputError, match="Graph 'hub' in snapshot 2010 has 50,001 nodes"):
        read("".join(rows))


def test_egos_are_chosen_by_list_or_by_seed(read, tmp_path):
    rows = [f"{node},{node + 1},{year}\n" for year in (2010, 2011) for node in range(400)]

    def chosen(rows=rows, **options):
        return [batch.ids.to_pylist() for batch in read("".join(rows), **options).values()]

    first, second = chosen(sample=7)
    assert len(first) == 7 and first == second != chosen(sample=7, seed=1)[0]
    share = chosen(sample=0.25)[0]
    assert 70 < len(share) < 130
    assert chosen([*rows, "x,y,2012\n"], sample=0.25)[0] == share
    (tmp_path / "egos").write_text("12\n3\n")
    for index, egos in enumerate([tmp_path / "egos", "12,3"]):
        with pytest.raises(SystemExit, match="0"):
            main(
                [
                    "import",
                    "events",
                    f"{tmp_path}/events.txt.gz",
                    f"--egos={egos}",
                    f"--out={tmp_path}/{index}",
                ]
            )
        assert Store.open(tmp_path / str(index))["2011"].load().ids.to_pylist() == ["3", "12"]


def write_simplices(folder, simplices):
    parts = {
        "nverts": [len(nodes) for nodes, _ in simplices],
        "simplices": [node for nodes, _ in simplices for node in nodes],
        "times": [time for _, time in simplices],
    }
    for part, values in parts.items():
        (folder / f"set-{part}.txt").write_text("".join(f"{value}\n" for value in values))


def test_the_papers_recipe(tmp_path):
    papers = [
        ("xyz", 1999),
        ("abc", 2000),
        ("aab", 2000),
        ("cd", 2000),
        ("a", 2001),
        ("bde", 2001),
        ("ab", 2002),
    ]
    write_simplices(tmp_path, papers)
    options = {"start": "2000", "end": "2001", "min_neighbours": 2, "label_percentile": 25}
    snapshots = by_snapshot(read_simplices(tmp_path, carry_forward=True, **options))
    found = {
        (name, graph.graph["graph_id"]): ("".join(graph), graph.size("weight"), graph.graph["label"])
        for name, batch in snapshots.items()
        for graph in to_networkx(batch)
    }
    assert found == {
        ("2000", "a"): ("abc", 4, "1"),
        ("2000", "b"): ("abc", 4, "1"),
        ("2000", "c"): ("abcd", 5, "0"),
        ("2001", "a"): ("abc", 4, "1"),
        ("2001", "b"): ("bde", 3, "0"),
        ("2001", "c"): ("abcd", 5, "1"),
    }
    (tmp_path / "set-times.txt").write_text("2000\n")
    with pytest.raises(InputError, match=r"set-times\.txt has 1 rows and needs 7"):
        read_simplices(tmp_path)


def test_enron():
    folder = real_data("email-Enron")
    sizes, members, times = (np.loadtxt(file, np.int64) for file in sorted(folder.iterdir()))
    seconds = times / 1000 - (datetime(1970, 1, 1).toordinal() * 86400)
    simplices = zip(np.split(members, np.cumsum(sizes)[:-1]), seconds, strict=True)
    events = [(*pair, 1, time) for nodes, time in simplices for pair in itertools.combinations(nodes, 2)]
    snapshots = by_snapshot(read_simplices(folder))
    assert list(snapshots) == ["1998", "1999", "2000", "2001", "2002"]
    assert digests(snapshots) == digests(reference(events))
