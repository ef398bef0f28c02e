"""The shape of the source, beyond what the import contracts check."""

import graphlib
from collections import Counter
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[1]


def test_no_folder_holds_more_than_twenty_python_files():
    tops = ("app", "benchmarks", "engine", "tests")
    sizes = Counter(path.parent for top in tops for path in (ROOT / top).rglob("*.py"))
    assert max(sizes.values()) <= 20, sizes.most_common(3)


def test_no_files_import_each_other_in_a_circle():
    """Imports for type checking, and those inside functions, count too."""
    graph = grimp.build_graph("kernelscope", "kernelscope_app", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 200
