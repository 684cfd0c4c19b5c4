import re
from pathlib import Path

import pytest

from tests.sandbox.host import Host, value

pytestmark = pytest.mark.asyncio(loop_scope="module")

MANUAL = (Path(__file__).parents[2] / "docs" / "guests.md").read_text("utf-8")


async def test_the_manuals_examples_compile(pool):
    examples = re.findall(r"```python\n(.*?)```", MANUAL, re.S)
    assert examples
    for example in examples:
        assert value(await pool.check(Host(example).job)) is None


async def test_the_manual_names_every_call_of_the_shipped_library(pool):
    calls = value(await pool.run(Host('dir(use("any@v1"))')))
    assert calls
    assert [call for call in calls if not re.search(rf"`{call}\b", MANUAL)] == []
