"""Every limit has a probe, or a test that is marked `@pytest.mark.limit("name")`.

Mark a test only if it reaches the limit, and would fail if the limit were not enforced. The marks are read from the
tests' source, so the answer does not depend on which tests were selected.
"""

import ast
from pathlib import Path

from tests.limits import expiry_probes, refusal_probes, truncation_probes
from tickwell import limits

TESTS = Path(__file__).parents[1]


def marked_limits(source):
    """Returns the names in the `limit` marks of a file's test functions."""
    return {
        ast.literal_eval(name)
        for node in ast.parse(source).body
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test_")
        for mark in node.decorator_list
        if isinstance(mark, ast.Call) and ast.unparse(mark.func) == "pytest.mark.limit"
        for name in mark.args
    }


def test_each_limit_has_a_probe_or_a_marked_test():
    sources = [path.read_text("utf-8") for path in TESTS.rglob("test_*.py")]
    marked = {name for source in sources if "mark.limit" in source for name in marked_limits(source)}
    probed = {*refusal_probes.PROBES, *truncation_probes.PROBES, *expiry_probes.PROBES}
    assert marked | probed == {name for name in vars(limits) if name.islower() and name[0] != "_"}


def test_only_a_mark_on_a_test_counts():
    source = """
@pytest.mark.limit("a", "b")
async def test_marked(): ...

@pytest.mark.parametrize("name", ["c"])
def test_that_only_names_limits(name):
    limits.d  # @pytest.mark.limit("e")

@pytest.mark.limit("f")
def helper(): ...
"""
    assert marked_limits(source) == {"a", "b"}
