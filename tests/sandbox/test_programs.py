"""Sources, inputs, output and journals: what a script in guests/ cannot say of itself."""

import pytest

from tests.sandbox.host import Host, error, value
from tickwell.sandbox.protocol import Entry

pytestmark = pytest.mark.asyncio(loop_scope="module")

BUSY = "for i in range(50000):\n    pass\n"
in_both_lanes = pytest.mark.parametrize("start", ["", BUSY], ids=["quick", "busy"])


@pytest.mark.parametrize(("mark", "newline"), [("", "\r\n"), ("", "\r"), ("\ufeff", "\n"), ("\ufeff", "\r\n")])
async def test_a_source_means_the_same_however_an_editor_saved_it(pool, mark, newline):
    def saved(text):
        return Host(mark + text.replace("\n", newline))

    assert value(await pool.run(saved('x = 1 << 31\n[x, """a\nb"""]\n'))) == [2**31, "a\nb"]
    assert error(await pool.run(saved('x = 1\n\nfail("no")\n'))) == 'guest.star:3: no\n    fail("no")'


async def test_an_empty_source_has_no_value(pool):
    assert value(await pool.run(Host(""))) is None


async def test_a_fault_shows_the_guests_stack(pool):
    text = 'def inner():\n    fail("no")\n\ndef outer():\n    inner()\n\ndef main(args):\n    outer()\n'
    assert error(await pool.run(Host(text))).splitlines() == [
        "guest.star:2: no",
        '    fail("no")',
        "Stack, outermost first:",
        "    guest.star:8 in main",
        "    guest.star:5 in outer",
        "    guest.star:2 in inner",
    ]


@pytest.mark.parametrize("text", ["[who, args]", "def main(args):\n    return [who, args]"], ids=["script", "main"])
async def test_globals_belong_to_one_run(pool, text):
    for who in ("Ada", {"name": "Bob"}):
        assert value(await pool.run(Host(text, args={"n": 1}, names={"who": who}))) == [who, {"n": 1}]
    assert "`who` not found" in error(await pool.run(Host(text)))


@pytest.mark.parametrize(
    "text",
    [
        "seen = []\ndef main(args):\n    seen.append(1)\n    return seen",
        "def main(args, seen = []):\n    seen.append(1)\n    return seen",
    ],
    ids=["top level", "default argument"],
)
async def test_a_program_starts_afresh_each_run(pool, text):
    assert [value(await pool.run(Host(text))) for _ in range(3)] == [[1]] * 3


@in_both_lanes
async def test_each_effect_and_each_print_happens_once(pool, start):
    host = Host(start + 'print("a", 1700000123.5, sep = "-")\nnow()\nprint(None, end = "")\nrand()\nfail("no")')
    report = await pool.run(host)
    assert (report.output, report.entries_used) == ("a-1700000123.5\nNone", 2)
    assert host.performed == ["time.now", "random.float"]


async def test_a_run_with_many_effects_changes_lane_without_repeating_one(pool):
    host = Host('[effect("echo", i) for i in range(100)]')
    assert value(await pool.run(host)) == list(range(100))
    assert host.busy.is_set()
    assert len(host.performed) == 100


@in_both_lanes
async def test_a_parked_run_resumes_from_its_journal(pool, start):
    class Parking(Host):
        async def perform(self, wanted):
            return None if wanted.effect == "time.sleep" else await super().perform(wanted)

    text = start + "before = now()\nsleep(60)\nnow() - before"
    parked = Parking(text)
    assert await pool.run(parked) is None
    resumed = Host(text, journal=parked.journal, answers={"time.now": 1700000060})
    assert value(await pool.run(resumed)) == 60
    assert resumed.performed == ["time.sleep", "time.now"]


async def test_a_replay_performs_nothing_and_ends_the_same(pool):
    text = '[rand(), try_effect("refuse")]'
    report = await pool.run(first := Host(text))
    replay = Host(text, journal=first.journal, answers={"random.float": 0.75})
    assert await pool.run(replay) == report
    assert replay.performed == []


@pytest.mark.parametrize("call", ['try_effect("other", 1)', 'try_effect("echo", 2)'], ids=["name", "input"])
async def test_a_replay_that_asks_for_something_else_has_diverged(pool, call):
    host = Host(f"x = 1\n{call}", journal=[Entry("echo", "1", True, "1")])
    assert error(await pool.run(host), "diverged").startswith("guest.star:2: effect 1 was echo")
    assert host.performed == []


@pytest.mark.parametrize("text", ['fail("ran")\nx = 1', "def helper():\n    return now()", "given_as_a_global"])
async def test_a_check_executes_nothing(pool, text):
    assert value(await pool.check(Host(text).job)) is None


@pytest.mark.parametrize("body", ["return missing", "return = 1"])
async def test_a_check_names_the_line_at_fault(pool, body):
    assert error(await pool.check(Host(f"def main(args):\n    {body}").job)).startswith("guest.star:2: ")
