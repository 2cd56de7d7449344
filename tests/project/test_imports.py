"""The layers. Imports inside functions count, and so do those that only a type checker follows."""

import ast
import graphlib
import re

import pytest

from tests.support.helpers import ROOT

LAYERS = re.findall(r'"(\w+)"', re.search(r"(?s)\nlayers = \[(.*?)\]", (ROOT / "pyproject.toml").read_text("utf-8"))[1])


def modules():
    for folder, package in (("nbgpu", "nbgpu"), ("magics", "nbgpu_magics")):
        for path in (ROOT / folder).rglob("*.py"):
            yield (
                ".".join([package, *path.relative_to(ROOT / folder).with_suffix("").parts]).removesuffix(".__init__"),
                path,
            )


MODULES = dict(modules())


def imported_by(name):
    path = MODULES[name]
    package = name.split(".")[: None if path.name == "__init__.py" else -1]
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = ".".join(
                [*(package[: len(package) - node.level + 1] if node.level else ()), *filter(None, [node.module])]
            )
            yield from (f"{base}.{alias.name}" if f"{base}.{alias.name}" in MODULES else base for alias in node.names)


GRAPH = {name: set(imported_by(name)) & MODULES.keys() - {name} for name in MODULES}


def test_the_graph_has_imports_inside_functions():
    assert "nbgpu.engine.targeting" in GRAPH["nbgpu.engine.build"]
    assert "nbgpu_magics.line" in GRAPH["nbgpu_magics.commands"]


def test_no_modules_import_each_other_in_a_circle():
    assert len(list(graphlib.TopologicalSorter(GRAPH).static_order())) == len(MODULES)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_run_down_the_layers(layer):
    allowed = tuple(f"nbgpu.{lower}." for lower in LAYERS[LAYERS.index(layer) :])
    own = [name for name in MODULES if f"{name}.".startswith(f"nbgpu.{layer}.")]
    assert own
    assert not [(name, target) for name in own for target in GRAPH[name] if not f"{target}.".startswith(allowed)]


def test_only_four_files_lie_loose():
    assert {path.stem for path in (ROOT / "nbgpu").glob("*.*") if path.name != "py.typed"} == {
        "__init__",
        "__main__",
        "errors",
        "diagnostics",
    }


def test_every_package_is_shipped():
    listed = set(
        re.findall(
            r'"([\w.]+)"', re.search(r"(?s)\npackages = \[(.*?)\]", (ROOT / "pyproject.toml").read_text("utf-8"))[1]
        )
    )
    assert listed == {name for name, path in MODULES.items() if path.name == "__init__.py"}
