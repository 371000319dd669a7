import shutil

import pytest

from dygrace_ray.errors import DygraceError, InputError
from dygrace_ray.graphs.store import Store
from dygrace_ray.graphs.tree_cycles import tree_cycles
from dygrace_ray.graphs.writer import write_store
from dygrace_ray.pipeline.folder import Run
from dygrace_ray.storage.location import Location
from tests.runs import assert_same_results, run_here, table, tree_store


class Killed(BaseException):
    pass


@pytest.fixture(scope="module")
def first_two(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first_two")
    run_here(tree_store(folder / "store", 200, 2), folder / "run", labels="first")
    return folder


@pytest.fixture
def folder(first_two, tmp_path):
    """A run over two snapshots, and a store that has since got a third."""
    shutil.copytree(first_two, tmp_path, dirs_exist_ok=True)
    tree_store(tmp_path / "store", 200, 3)
    return tmp_path


def go_on(folder, **options):
    return run_here(Store.open(folder / "store"), folder / "run", **{"labels": "first"} | options)


def test_an_appended_snapshot_is_the_only_one_processed(folder, trees_run):
    seen = []
    run = go_on(folder, finished=lambda record: seen.append(record.snapshot))
    go_on(folder, finished=seen.append)
    assert seen == ["2"]
    assert_same_results(run, trees_run)


def test_a_run_killed_at_any_write_resumes(folder, trees_run, monkeypatch):
    for writes in range(100):
        left = [writes]

        def failing(write, left=left):
            def wrapped(*arguments):
                left[0] -= 1
                if left[0] < 0:
                    raise Killed
                return write(*arguments)

            return wrapped

        with monkeypatch.context() as patch:
            for name in ("write_bytes", "move"):
                patch.setattr(Location, name, failing(getattr(Location, name)))
            try:
                go_on(folder)
                break
            except Killed:
                assert set(table(folder / "run").groupby("snapshot").size()) == {2000}
    assert writes > 10
    assert_same_results(folder / "run", trees_run)


def test_changed_settings_are_named(folder):
    with pytest.raises(InputError, match="-k was 10 and is now 3; --seed was 0 and is now 4"):
        go_on(folder, k=3, seed=4)
    assert len(table(folder / "run")) == 4000
    assert len(table(go_on(folder, k=3, redo=True))) == 1800


def test_a_changed_snapshot_is_named_and_redone_from_there(folder):
    kept = [pair for pair in tree_cycles(200, 2, 1) if pair[0] == "0"]
    other = [pair for pair in tree_cycles(50, 2, 2) if pair[0] == "1"]
    write_store(folder / "store", kept + other, overwrite=True)
    with pytest.raises(InputError, match="snapshot 1 have changed"):
        go_on(folder)
    seen = []
    run = go_on(folder, redo=True, finished=lambda record: seen.append(record.snapshot))
    assert seen == ["1"]
    assert table(run).groupby("snapshot").size().tolist() == [2000, 500]


def test_a_second_run_at_the_same_time_is_refused(folder):
    def intrude(record):
        with pytest.raises(InputError, match="Another dygrace command"):
            go_on(folder)

    assert len(go_on(folder, finished=intrude).records) == 3


def test_a_truncated_checkpoint_is_named_and_loses_nothing(folder):
    for file in sorted((folder / "run/checkpoints/000001").iterdir()):
        whole = file.read_bytes()
        file.write_bytes(whole[: len(whole) // 2])
        with pytest.raises(DygraceError, match=file.name):
            go_on(folder)
        file.write_bytes(whole)
        assert file.suffix in (".json", ".parquet", ".safetensors")
    assert len(table(folder / "run")) == 4000


def test_a_full_disk_is_a_clear_error_and_loses_nothing(folder, trees_run):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(
        resource.RLIMIT_FSIZE, (8000, limits[1])
    )  # Writes past this fail part-way, as on a full disk.
    try:
        with pytest.raises(DygraceError, match="Free some space"):
            go_on(folder)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert len(table(folder / "run")) == 4000
    assert_same_results(go_on(folder), trees_run)


def test_a_run_finds_a_store_that_moved_with_it(tmp_path):
    run_here(tree_store(tmp_path / "a/store", 20, 1), tmp_path / "a/run")
    (tmp_path / "a").rename(tmp_path / "b")
    assert len(Run.open(tmp_path / "b/run").snapshot(0)) == 20


def test_a_deleted_table_is_named_and_made_again(folder, trees_run):
    shutil.rmtree(folder / "run/explanations/000001")
    with pytest.raises(InputError, match="000001 is missing"):
        go_on(folder)
    assert_same_results(go_on(folder, redo=True), trees_run)
