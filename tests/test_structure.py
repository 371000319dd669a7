"""Imports point one way, and heavy libraries stay in their own folders."""

import ast
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest
import typer

from dygrace_ray.cli.main import app, main
from dygrace_ray.settings import Settings, option_name

PACKAGE = Path(__file__).resolve().parents[1] / "dygrace_ray"
LAYERS = [
    {"errors", "compiled", "intrinsics", "collector"},
    {"settings", "plugins", "storage"},
    {"graphs"},
    {"importers", "model", "search", "oracles"},
    {"edits"},
    {"pipeline"},
    {"cluster", "report"},
    {"api", "cli"},
    {"__init__", "__main__"},
]


def imports():
    for file in PACKAGE.rglob("*.py"):
        owner = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for name in (
                    [node.module] if isinstance(node, ast.ImportFrom) else [a.name for a in node.names]
                ):
                    yield owner, name.split(".")


def commands(command, path=()):
    for name, child in getattr(command, "commands", {}).items():
        yield (*path, name)
        yield from commands(child, (*path, name))


def test_imports_point_one_way():
    level = {name: index for index, layer in enumerate(LAYERS) for name in layer}
    inner = {(owner, name[1]) for owner, name in imports() if name[0] == "dygrace_ray" and name[1] != owner}
    assert [pair for pair in inner if level[pair[0]] <= level[pair[1]]] == []


def test_ray_and_torch_each_have_one_folder():
    assert {owner for owner, name in imports() if name[0] == "ray"} == {"cluster"}
    assert {owner for owner, name in imports() if name[0] in ("torch", "torch_geometric")} == {"model"}


def test_every_setting_is_an_option_since_messages_name_them_so():
    options = {option for each in typer.main.get_command(app).commands["run"].params for option in each.opts}
    assert {option_name(field.name) for field in fields(Settings)} <= options


def test_help_loads_nothing_heavy():
    code = "import sys, dygrace_ray.cli.main; print({'numpy', 'pyarrow', 'torch', 'ray'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("path", list(commands(typer.main.get_command(app))), ids=" ".join)
def test_every_command_has_an_example(path, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([*path, "--help"])
    assert f"Example: dygrace {' '.join(path)}" in " ".join(capsys.readouterr().out.split())


def test_a_trained_default_model_explains_and_edits_without_torch(trees_run):
    code = (
        "import sys, dygrace_ray as d; e = d.Explainer.load(sys.argv[1], 'has-cycle');"
        "graphs = d.Store.open(sys.argv[2])['1'].load().slice(0, 3);"
        "print(len(e.explain(graphs)), e.edit(graphs).verified.all(), 'torch' in sys.modules)"
    )
    folders = str(trees_run.location), str(trees_run.store.location)
    assert subprocess.check_output([sys.executable, "-c", code, *folders], text=True).split() == [
        "30",
        "True",
        "False",
    ]
