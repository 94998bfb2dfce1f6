"""The source keeps its shape."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import kernscope

ROOT = Path(kernscope.__file__).parent


def test_no_files_import_one_another_in_a_circle():
    files = {
        ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in ROOT.rglob("*.py")
    }
    imports = {
        module: {
            inner if (inner := f"{node.module}.{name.name}") in files else node.module
            for node in ast.walk(ast.parse(path.read_text("utf-8")))
            if isinstance(node, ast.ImportFrom)
            for name in node.names
        }
        for module, path in files.items()
    }
    assert set(files) <= set(TopologicalSorter(imports).static_order())  # or it raises CycleError
