from tickwell import limits
from tickwell_spaces.sync.timers import BEAT_S, CONNECT_S, DIAL_PAUSE_MAX_S, SILENCE_S, SUSPEND_S, dial_pause_s


def test_the_timers_are_in_the_order_that_keeps_a_live_device_from_being_taken_for_away():
    assert BEAT_S < SILENCE_S < limits.reachable_seconds
    assert limits.reachable_seconds > BEAT_S + SUSPEND_S
    assert limits.peer_wait_seconds_default > DIAL_PAUSE_MAX_S + CONNECT_S


def test_the_pause_between_dials_grows_with_the_outage_up_to_its_limit():
    assert [dial_pause_s(down_s) for down_s in (0, 1, 30, 86_400)] == [0.25, 0.25, 3, DIAL_PAUSE_MAX_S]
