from functools import reduce

from hypothesis import given
from hypothesis import strategies as st

from tests.spaces import strategies as some
from tests.spaces.opening import NOW
from tests.support.generating import seeded
from tickwell_spaces.record import Record, merge, next_stamp, stamp_time

_clock = st.sampled_from([0.0, NOW, NOW + 1, 4_039_372_800.0])
_device = st.integers(0, 2)
_edit = st.dictionaries(some.name, st.none() | st.integers(0, 9), min_size=1)


@st.composite
def copies(draw, deletes=True):
    """Returns one record on three devices, after they edit, delete and sync it with clocks that jump about."""
    held = [Record("r")] * 3
    actions = st.sampled_from(["edit"] * 8 + ["sync"] * 3 + ["delete"] * deletes)
    for action, device, other, now, fields in draw(st.lists(st.tuples(actions, _device, _device, _clock, _edit))):
        record = held[device]
        if action == "sync":
            held[device] = merge(record, held[other])
        elif not record.deleted:
            stamp = next_stamp(record, now, device)
            held[device] = record.edited(fields, stamp) if action == "edit" else Record("r", deleted=stamp)
    return held


@seeded(80)
@given(copies())
def test_merge_is_commutative_associative_and_idempotent(held):
    a, b, c = held
    assert merge(a, b) == merge(b, a)
    assert merge(merge(a, b), c) == merge(a, merge(b, c))
    assert merge(a, a) == a
    assert merge(merge(a, b), b) == merge(a, b)


@seeded(30)
@given(copies(deletes=False))
def test_a_tombstone_beats_every_edit_even_a_later_one(held):
    tombstone = Record("r", deleted=next_stamp(Record("r"), 0, 0))
    assert reduce(merge, held, tombstone) == reduce(merge, [*held, tombstone]) == tombstone


@seeded(50)
@given(copies(deletes=False), _edit, _clock, _device)
def test_an_edit_beats_what_its_writer_had_seen_whatever_its_clock_says(held, fields, now, writer):
    seen = reduce(merge, held)
    edited = seen.edited(fields, next_stamp(seen, now, writer))
    assert reduce(merge, [*held, edited]).fields == seen.fields | fields


def test_concurrent_edits_merge_field_by_field_and_the_later_wins():
    base = Record("r").edited({"a": 0, "b": 0, "c": 0}, next_stamp(Record("r"), NOW, 1))
    earlier = base.edited({"a": 1, "c": 1}, next_stamp(base, NOW + 1, 2))
    later = base.edited({"b": 2, "c": None}, next_stamp(base, NOW + 2, 1))
    assert merge(earlier, later).visible() == {"a": 1, "b": 2}


def test_a_stamp_is_microseconds_then_the_writer():
    stamp = next_stamp(Record("r"), 1.5, 0x1_0000_00AB)
    assert stamp == "0000000016e360" + "000000ab"
    assert stamp_time(stamp) == 1.5
