"""Each thing that happens on an ordinary day, on its own. The usual checks judge it, with no excuse for a cut link."""

from functools import partial

import pytest

from tests.simulation import roaming
from tests.simulation.simulate import on_an_ordinary_day, simulate
from tests.simulation.workload import Workload


@pytest.mark.parametrize("links", [["direct"], ["relay"]], ids=str)
@pytest.mark.parametrize("episode", roaming.EPISODES)
def test_nothing_is_doubled_lost_or_stale(episode, links):
    outcome = simulate(4, partial(on_an_ordinary_day, [episode], {Workload.write_note: 1}), links)
    assert not outcome.problems, "\n".join([*outcome.history, *outcome.problems])
    assert outcome.counts["outside calls"] >= 2, "a job's call, and its notice"
