import json

import pytest

from tests.sandbox.host import FOREVER, Host, error, value

pytestmark = pytest.mark.asyncio(loop_scope="module")

TWICE = "LIMIT = 3\n_hidden = 1\n\ndef twice(f, x):\n    return f(f(x))\n"


async def test_a_literal_spec_is_linked_ahead(pool):
    host = Host('lib = use("lib@v1")\n[dir(lib), lib.twice(lambda x: x * lib.LIMIT, 1)]', libraries={"lib@v1": TWICE})
    assert value(await pool.run(host)) == [["LIMIT", "twice"], 9]
    assert host.linked == []


async def test_a_computed_spec_is_linked_without_repeating_an_effect(pool):
    host = Host('now()\nuse(args["spec"]).LIMIT', args={"spec": "lib@v1"}, libraries={"lib@v1": TWICE})
    assert value(await pool.run(host)) == 3
    assert (host.linked, host.performed) == (["lib@v1"], ["time.now"])


async def test_a_library_may_compute_a_spec_as_it_loads(pool):
    libraries = {"outer@v1": 'LIMIT = use("lib@v" + str(1)).LIMIT', "lib@v1": TWICE}
    for _ in range(2):
        assert value(await pool.run(Host('use("outer@v1").LIMIT', libraries=libraries))) == 3


@pytest.mark.parametrize("spec", ['"gone@v1"', '"gone" + "@v1"'], ids=["literal", "computed"])
async def test_a_missing_library_fails_at_its_use(pool, spec):
    assert error(await pool.run(Host(f"x = 1\nuse({spec})"))).startswith("guest.star:2: there is no program gone@v1")


async def test_a_spec_must_be_a_string(pool):
    assert "use() takes a short string" in error(await pool.run(Host("use(5)")))


async def test_a_cycle_is_named(pool):
    libraries = {"a@v1": 'b = use("b@v1")', "b@v1": 'a = use("a@v1")'}
    assert "a circle: guest.star → a@v1 → b@v1 → a@v1" in error(
        await pool.run(Host('use("a@v1")', libraries=libraries))
    )


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        ("x = 1\nx = = 2", "lib@v1:2: unexpected symbol"),
        ("x = 1\nx = 1 // 0", "lib@v1:2: Floor division by zero"),
        ("x = 1\nstarted = now()", "lib@v1:2: a library may not perform effects while it loads"),
        ('x = try_effect("echo")', "lib@v1:1: a library may not perform effects while it loads"),
    ],
    ids=["syntax", "fault", "effect", "tried effect"],
)
async def test_a_broken_library_spoils_only_the_use_that_reaches_it(pool, broken, cause):
    text, libraries = 'use("lib@v1") if args else "fine"', {"lib@v1": broken}
    assert value(await pool.run(Host(text, libraries=libraries))) == "fine"
    host = Host(text, args={"reach": True}, libraries=libraries)
    assert error(await pool.run(host)).startswith(f"guest.star:1: lib@v1 did not load: {cause}")
    assert host.performed == []


async def test_a_library_that_never_finishes_loading_is_told_so(pool):
    assert "steps to load" in error(await pool.run(Host('use("lib@v1")', libraries={"lib@v1": FOREVER})))


async def test_a_library_carries_nothing_from_one_run_to_the_next(pool):
    libraries = {"lib@v1": 'seen = []\nprint("loading")\n\ndef note(x):\n    seen.append(x)\n'}
    spoiler = await pool.run(Host('use("lib@v1").note("secret")', libraries=libraries))
    assert error(spoiler).startswith("lib@v1:5: Immutable")
    reader = await pool.run(Host('use("lib@v1").seen', libraries=libraries))
    assert (value(reader), reader.output, spoiler.output) == ([], "", "")


async def test_a_new_source_under_an_old_name_reaches_everything_that_uses_it(pool):
    text = 'outer = use("outer@v1")\ndef main(args):\n    return outer.N'
    for n in (1, 2, 1):
        libraries = {"outer@v1": 'N = use("inner@v1").N', "inner@v1": f"N = {n}"}
        assert value(await pool.run(Host(text, libraries=libraries))) == n


async def test_a_library_sees_neither_the_globals_nor_the_names_of_its_user(pool):
    host = Host('use("lib@v1")', names={"who": "Ada"}, libraries={"lib@v1": "x = who"})
    assert "`who` not found" in error(await pool.run(host))


async def test_a_rejection_in_the_shipped_library_is_the_fault_of_the_calling_line(pool):
    answers = {"any.upsert": {"rejections": [{"code": "upsert.record_deleted", "reason": "gone"}]}}
    text = 'store = use("any@v1")\nstore.{}("s", "o", "notes", "n1", {{"a": 1}})'
    failed = await pool.run(host := Host(text.format("upsert_record"), answers=answers))
    assert error(failed).startswith("guest.star:2: upsert.record_deleted: gone")
    sent = {"space": "s", "objectId": "o", "dataset": "notes", "records": [{"id": "n1", "fields": {"a": 1}}]}
    assert json.loads(host.journal[0].input) == sent
    tried = await pool.run(Host(text.format("try_upsert_record"), answers=answers))
    assert value(tried) == {"ok": False, "value": None, "error": "upsert.record_deleted: gone"}
