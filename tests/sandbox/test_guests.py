"""Run the scripts in guests/.

A file holds chunks separated by `---`. Each is a program of its own, named by the comment on its first line.
`### REGEX` marks the line where it must fail, and `### => JSON` gives the value that it must end with.
A chunk with neither must succeed; it may call `expect.eq(got, wanted)`.
"""

import json
import re
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.sandbox.host import ENTRY, Host, error, value
from tickwell.sandbox.faults import HINTS

pytestmark = pytest.mark.asyncio(loop_scope="module")

GUESTS = Path(__file__).with_name("guests")
MARK = re.compile(r" *### (.*)")
EXPECT = """
FROZEN = []

def eq(got, wanted):
    if got != wanted or type(got) != type(wanted):
        fail("got %r, not %r" % (got, wanted))
"""


class Chunk(NamedTuple):
    name: str
    text: str
    """Padded, so that its line numbers are the file's, and without its mark, which an error would quote."""
    line: int
    mark: str | None


def host_for(chunk):
    return Host(chunk.text, args={"n": 2}, libraries={"expect@v1": EXPECT})


def chunks(path):
    above = 0
    for text in path.read_text("utf-8").split("\n---\n"):
        title, _, body = text.partition("\n")
        padded = "\n" * above + ('expect = use("expect@v1")' if "expect." in body else "") + "\n" + body
        marks = [(padded.count("\n", 0, mark.start()) + 1, mark[1]) for mark in MARK.finditer(padded)]
        assert len(marks) <= 1, f"{path.name}:{above + 1} has more than one mark"
        line, mark = marks[0] if marks else (0, None)
        yield Chunk(f"{path.stem}: {title.removeprefix('# ')}", MARK.sub("", padded), line, mark)
        above += text.count("\n") + 2


@pytest.mark.parametrize(
    "chunk", [chunk for path in sorted(GUESTS.glob("*.star")) for chunk in chunks(path)], ids=lambda chunk: chunk.name
)
async def test_a_script_ends_as_its_mark_says(pool, chunk):
    report = await pool.run(host_for(chunk))
    if chunk.mark is None:
        value(report)
    elif chunk.mark.startswith("=> "):
        assert value(report) == json.loads(chunk.mark.removeprefix("=> "))
    else:
        assert error(report).startswith(f"{ENTRY}:{chunk.line}: ")
        assert re.search(chunk.mark, report.error, re.S), report.error


async def test_every_row_of_the_hint_table_is_reached(pool):
    errors = [error(await pool.run(host_for(chunk))) for chunk in chunks(GUESTS / "hints.star")]
    given = {hint for text in errors for hint in re.findall(r"^Hint: (.*)", text, re.M)}
    assert sorted(given) == sorted({text for _, _, text in HINTS})
