from collections import deque

import pytest

from tests.spaces.opening import BOUNDS
from tickwell_spaces.sync.delta import PAGE_BYTES_MAX
from tickwell_spaces.sync.window import BYTES_MIN, FIRST_BYTES, Window


def transfer(window, bytes_per_s, now=0, pages=200):
    """Sends as fast as the window allows, with a round trip of 0.1 s. Returns the end, the delays and the bytes."""
    on_the_way, delays_s, free_at, sent_bytes = deque(), [], now, 0
    for place in range(pages):
        while window.is_full:
            arrived, now = on_the_way.popleft()
            window.confirm(arrived, now)
        window.note_sent(place, size := window.page_bytes(now), now)
        free_at = max(free_at, now) + size / bytes_per_s
        on_the_way.append((place, free_at + 0.1))
        delays_s.append(free_at - now)
        sent_bytes += size
    for arrived, now in on_the_way:
        window.confirm(arrived, now)
    return now, delays_s, sent_bytes


def test_a_confirmation_makes_room_for_its_page_and_all_before_it():
    window = Window()
    for place in "abc":
        window.note_sent(place, FIRST_BYTES, 0)
    window.confirm("never sent", 3)
    window.confirm("b", 3)
    assert window.is_full
    window.confirm("c", 3)
    assert not window.is_full


def test_what_is_lost_takes_no_room():
    window = Window()
    window.note_sent("lost", FIRST_BYTES, 0)
    assert window.is_full
    window.forget_sent()
    assert not window.is_full


def test_on_a_fast_link_pages_grow_to_their_limit_and_start_small_again_after_a_pause():
    now, *_ = transfer(window := Window(), 10e6, pages=20)
    assert window.page_bytes(now) == PAGE_BYTES_MAX
    assert window.page_bytes(now + 60) == FIRST_BYTES // 2


@pytest.mark.parametrize("bytes_per_s", [8_000, 32_000, 128_000])
def test_a_slow_link_is_kept_busy_and_nothing_waits_for_long_behind_its_pages(bytes_per_s):
    took_s, delays_s, sent_bytes = transfer(Window(), bytes_per_s)
    assert sent_bytes / took_s > 0.95 * bytes_per_s and max(delays_s) < BOUNDS.reachable_seconds


def test_when_a_fast_link_becomes_slow_pages_shrink_but_not_to_nothing():
    now, *_ = transfer(window := Window(), 10e6)
    now, *_ = transfer(window, 100, now)
    assert window.page_bytes(now) == BYTES_MIN // 2


def test_a_trickle_of_quick_confirmations_does_not_widen_it():
    window = Window()
    for place in range(1_000):
        window.note_sent(place, 500, 0)
        window.confirm(place, 0)
    assert window.page_bytes(0) == FIRST_BYTES // 2
