"""A simulation that cannot fail proves nothing."""

import asyncio
import itertools

from tests.simulation import faults
from tests.simulation.simulate import simulate
from tests.simulation.weather import weather_of
from tests.simulation.workload import REMIND
from tickwell.runs.effect import Call
from tickwell.scheduler import ownership, turns
from tickwell.scheduler.timetable import Timetable
from tickwell_spaces import ids
from tickwell_spaces.logs import log
from tickwell_spaces.sync import delta
from tickwell_spaces.sync.mesh import Mesh


def assert_caught(promise, weather):
    for seed in itertools.islice((seed for seed in itertools.count() if weather_of(seed).name == weather), 40):
        outcome = simulate(seed)
        if any(problem.startswith(promise) for problem in outcome.problems):
            assert f"make simulate SEED={seed}" in outcome.report
            return
    raise AssertionError(f"no seed reported a {promise}")


def test_a_merge_that_lets_a_write_revive_a_tombstone_is_caught(monkeypatch):
    merge = delta.merge

    def reviving(ours, theirs):
        revives = ours.deleted and max(theirs.stamps.values(), default="") > ours.deleted
        return theirs if revives else merge(ours, theirs)

    monkeypatch.setattr(delta, "merge", reviving)
    assert_caught("revived tombstone", "stormy")


def test_a_vector_that_advances_over_a_gap_is_caught(monkeypatch):
    apply = delta.apply

    def heedless(tx, sender, page):
        return apply(tx, sender, page._replace(after=delta.mark_of(tx, sender), assumed={}))

    monkeypatch.setattr(delta, "apply", heedless)
    assert_caught("lost write", "stormy")


def test_a_handover_that_does_not_wait_for_the_baton_is_caught(monkeypatch):
    def impatient(me, holder, candidates, is_away):
        return ownership.Mine(holder != me) if candidates[:1] == [me] else ownership.Theirs()

    monkeypatch.setattr(turns, "decide", impatient)
    assert_caught("second run", "calm")


def test_firing_on_waking_without_syncing_first_is_caught(monkeypatch):
    async def lid_closed(world, workload):
        a, b, *_ = world.machines
        await workload.create(b, REMIND, {"owner": a.peer, "failover": [b.peer]}, due_in_s=3)
        await asyncio.sleep(0.95)  # Its scheduler is about to look at the clock, and on waking does so before any sync.
        await faults.sleep(a, 20, offline=True)

    assert not simulate(1, lid_closed).problems
    monkeypatch.setattr(Mesh, "catch_up", lambda _: asyncio.sleep(0))
    assert simulate(1, lid_closed).problems[0].startswith("second run")


def test_a_message_id_that_differs_between_devices_is_caught(monkeypatch):
    monkeypatch.setattr(Call, "new_id", lambda call, target: ids.fresh())
    assert_caught("doubled message", "stormy")


def test_a_timetable_that_forgets_a_snooze_is_caught(monkeypatch):
    note = Timetable.note

    def forgetful(table, tx, dataset, record):
        if "$rollup" not in record.fields:
            note(table, tx, dataset, record)

    monkeypatch.setattr(Timetable, "note", forgetful)
    assert_caught("lost reminder", "calm")


def test_a_logged_error_is_caught(monkeypatch):
    monkeypatch.setattr(Timetable, "stop_waiting", lambda *_: log.error("planted"))
    assert_caught("logged error: planted", "calm")
