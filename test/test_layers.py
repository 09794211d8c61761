"""Imports point one way, and heavy ones stay where they belong."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "ftm_localization"
# A module may import from its own part, and from the parts of lower layers.
LAYERS = [
    {"__init__", "errors"},
    {"settings"},
    {"model"},
    {"formats", "diagnosis", "learning", "tracking", "simulation"},
    {"sources", "pipeline", "evaluation"},
    {"api"},
    {"ros"},
    {"cli"},
]
RANK = {part: rank for rank, parts in enumerate(LAYERS) for part in parts}
HEAVY = {"matplotlib", "rclpy", "scipy", "torch"}


def imports():
    """Each module's path within the package, with each dotted name that it imports."""
    for path in sorted(PACKAGE.rglob("*.py")):
        module = path.relative_to(PACKAGE).with_suffix("")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((module, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{module} has a relative import"
                yield from ((module, [*node.module.split("."), a.name]) for a in node.names)


IMPORTS = list(imports())


def test_imports_point_down():
    upward = [
        f"{module} imports {'.'.join(name)}"
        for module, name in IMPORTS
        if name[0] == PACKAGE.name
        and name[1:]
        and name[1] != module.parts[0]
        and RANK[name[1]] >= RANK[module.parts[0]]
    ]
    assert upward == []


@pytest.mark.parametrize(
    ("suffixes", "home"),
    [(("rclpy", "_msgs", "_srvs", "_interfaces"), "ros"), (("torch",), "learning/paper")],
)
def test_ros_and_torch_are_imported_in_one_place_each(suffixes, home):
    importers = {module for module, name in IMPORTS if name[0].endswith(suffixes)}
    assert importers
    assert [module for module in importers if not module.is_relative_to(home)] == []


def test_settings_and_packages_import_nothing_heavy():
    light = [*PACKAGE.rglob("*settings.py"), *PACKAGE.rglob("__init__.py")]
    names = [".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts) for path in light]
    script = f"import sys, {', '.join(names)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=PACKAGE.parent, text=True)
    assert HEAVY & set(loaded.split()) == set()
