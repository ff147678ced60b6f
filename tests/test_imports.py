"""No two modules import each other, be it directly, in a function or for type checking."""

import graphlib

import grimp
import pytest


def circles(package):
    """Some circles of imports: as many as must be cut for none to remain."""
    graph = grimp.build_graph(package, cache_dir=None)
    imports = {
        name: graph.find_modules_directly_imported_by(name) for name in sorted(graph.modules)
    }
    while True:
        try:
            return graphlib.TopologicalSorter(imports).prepare()
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            circle = [*graph.find_shortest_chain(circle[1], circle[0]), circle[1]]
            imports[circle[-2]].discard(circle[-1])
            yield " -> ".join(circle)


def test_no_two_modules_import_each_other():
    found = list(circles("deciban"))
    assert not found, "\n".join(found)


@pytest.mark.parametrize("block", ["def later():", "if TYPE_CHECKING:"])
def test_a_hidden_circle_is_found(block, tmp_path, monkeypatch):
    (package := tmp_path / "circular").mkdir()
    (package / "__init__.py").write_text("from circular.part import name")
    (package / "part.py").write_text(f"{block}\n    from circular import name")
    monkeypatch.syspath_prepend(tmp_path)
    assert len(list(circles("circular"))) == 1
