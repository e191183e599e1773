"""Each package imports only from its own layer and those above it."""

import ast
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src" / "regpipe"
LAYERS = [
    "errors types limits seeds kernels batches qr distributions sketches results rows",
    "expressions",
    "config",
    "models",
    "objective",
    "solvers gp smoothers",
    "data",
    "fitting",
    "inference",
    "diagnostics",
    "selection",
    "proposal",
    "tables",
    "store",
    "figures report",
    "api steps cli __init__",
]
PACKAGES = sorted({path.relative_to(SOURCE).parts[0] for path in SOURCE.rglob("*.py")})
DEPTH = {package: depth for depth, layer in enumerate(LAYERS) for package in layer.split()}


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)


@pytest.mark.parametrize("package", PACKAGES)
def test_imports_point_upwards(package):
    root = SOURCE / package
    for path in root.rglob("*.py") if root.is_dir() else [root]:
        for first, *rest in imported_packages(path):
            if first == "regpipe" and rest:
                assert DEPTH[rest[0]] <= DEPTH[root.stem], f"{path.name} imports {rest[0]}"
