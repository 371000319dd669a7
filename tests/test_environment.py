"""The Python and libraries that the project names, and what users meet on them."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from dygrace_ray.graphs.tree_cycles import tree_cycles
from dygrace_ray.graphs.writer import write_store
from tests.runs import DYGRACE, dygrace, table

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PYTHON = (ROOT / ".python-version").read_text().strip()
WARNINGS_SHOWN = {"PYTHONWARNINGS": "always::DeprecationWarning,always::FutureWarning"}
GNN = """
from torch_geometric.nn import GCNConv

layer = GCNConv(1, 1)

def classify(graphs):
    return [len(graph.edges) >= len(graph) for graph in graphs]
"""


def pins(name):
    return dict(line.split("==") for line in (ROOT / name).read_text().splitlines())


def test_every_file_names_the_same_python():
    tag = "py" + PYTHON.replace(".", "")
    assert f"{sys.version_info.major}.{sys.version_info.minor}" == PYTHON
    assert PROJECT["project"]["requires-python"].startswith(f">={PYTHON},")
    assert PROJECT["tool"]["mypy"]["python_version"] == PYTHON
    assert PROJECT["tool"]["ruff"]["target-version"] == tag
    image = f"rayproject/ray:{pins('constraints.txt')['ray']}-{tag}-cpu"
    assert all(image in (ROOT / name).read_text() for name in ("cluster.yaml", "jobs/Dockerfile"))
    assert f"Python {PYTHON}" in (ROOT / "jobs/runtime_env.yaml").read_text()


def test_clusters_pin_the_direct_dependencies_alone_at_the_tested_versions():
    tested, needed = pins("constraints.txt"), list(map(Requirement, PROJECT["project"]["dependencies"]))
    assert pins("jobs/constraints.txt") == {each.name: tested[each.name] for each in needed}
    for name in ("cluster.yaml", "jobs/Dockerfile", "jobs/runtime_env.yaml"):
        assert "jobs/constraints.txt" in (ROOT / name).read_text()
    for each in needed:
        (lowest,) = (bound.version for bound in each.specifier if bound.operator == ">=")
        assert f"{tested[each.name]}.".startswith(f"{lowest}."), f"{each} allows releases that are not tested"


@pytest.fixture
def small(tmp_path):
    """A store without labels, so that the oracle is asked."""
    name, graphs = next(tree_cycles(40, 1))
    return write_store(tmp_path / "store", [(name, graphs.with_labels([None] * 40))]).location


def test_a_run_with_pyg_on_tasks_and_actors_prints_no_warning(small, tmp_path):
    (tmp_path / "gnn.py").write_text(GNN)
    options = "--oracle", "gnn.py:classify", "--preset", "paper", "--epochs", 1
    done = dygrace("run", small, "--out", "run", *options, cwd=tmp_path, env=os.environ | WARNINGS_SHOWN)
    assert done.returncode == 0 and "40 oracle calls" in done.stdout, done.stderr
    assert "Warning" not in done.stdout + done.stderr


def test_a_command_that_has_loaded_pyg_ends_in_silence():
    code = f"from dygrace_ray.cli.main import main\n{GNN}\nmain(['--help'])"
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | WARNINGS_SHOWN, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_under_uv_run_an_oracle_reads_files_that_git_ignores(small, tmp_path):
    uv = ROOT / "build/uv/bin/uv"
    if not uv.exists():
        pytest.skip("needs the uv that `make test` installs")
    (tmp_path / ".gitignore").write_text("weights.txt\n")
    (tmp_path / "weights.txt").write_text("cyclic acyclic")
    (tmp_path / "model.py").write_text(
        "from pathlib import Path\n"
        "names = Path('weights.txt').read_text().split()\n"
        "def classify(graphs):\n    return [names[len(g.edges) < len(g)] for g in graphs]\n"
    )
    command = [*DYGRACE, "run", str(small), "--out", "run", "--oracle", "model.py:classify"]
    subprocess.run([uv, "run", "--offline", "--no-project", *command], cwd=tmp_path, check=True, timeout=600)
    assert set(table(tmp_path / "run").graph_class) == {"cyclic", "acyclic"}
