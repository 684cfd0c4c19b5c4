import re

import pytest

from tests.sandbox.host import Host, value

pytestmark = pytest.mark.asyncio(loop_scope="module")

PATTERNS = [r"\b", "x*", "$", r"\s+", "(a)|(b)", "([a-z])([0-9])?", "é+", "(,)", ""]
TEXTS = ["", "a1 b, axxb", "éé a,é"]


async def test_findall_split_and_sub_agree_with_pythons(pool):
    cases, repl = [(pattern, text) for pattern in PATTERNS for text in TEXTS], r"→\g<0>\n"
    script = """re = use("re@v1")
[(re.findall(p, t), re.split(p, t), re.split(p, t, 1), re.sub(p, repl, t), len(re.finditer(p, t))) for p, t in cases]"""
    got = value(await pool.run(Host(script, names={"cases": cases, "repl": repl})))
    for (pattern, text), answers in zip(cases, got, strict=True):
        theirs = re.compile(pattern, re.ASCII)
        found = [list(each) if isinstance(each, tuple) else each for each in theirs.findall(text)]
        assert answers == [found, theirs.split(text), theirs.split(text, 1), theirs.sub(repl, text), len(found)], (
            pattern
        )


async def test_pure_libraries_leave_the_journal_empty_and_work_while_a_library_loads(pool):
    library = """
WORD = use("re@v1").compile("[A-Z]+")
STAMP = use("base64@v1").encode(use("hash@v1").md5(use("dates@v1").iso(0, "Asia/Tokyo")))"""
    host = Host('lib = use("lib@v1")\n[lib.WORD.findall("aBCd"), len(lib.STAMP)]', libraries={"lib@v1": library})
    assert value(await pool.run(host)) == [["BC"], 44]
    assert host.journal == []


async def test_many_large_patterns_fit_in_the_smallest_memory(pool):
    script = r'len([use("re@v1").search(r"\pL{20}%d" % n, "é" * 99) for n in range(40)])'
    assert value(await pool.run(Host(script, memory_mb=16))) == 40
