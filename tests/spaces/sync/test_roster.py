import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.spaces.sync.nodes import key_of
from tests.support.generating import seeded
from tickwell_spaces.errors import BadInput
from tickwell_spaces.sync import envelope, roster
from tickwell_spaces.sync.roster import Roster

KEYS = {name: key_of(name) for name in "abcdef"}
NAMES = {key.peer_id: name for name, key in KEYS.items()}
ID = {name: peer for peer, name in NAMES.items()}


def admissions(pairs, kind="device"):
    """Returns an admission for each pair of letters. In "ab bc", a admits b and b admits c."""
    return [roster.admission(KEYS[by], KEYS[whom].public, kind) for by, whom in pairs.split()]


def held(*statements):
    return Roster(ID["a"], [*admissions("aa"), *statements])


def revocation(knowing, by, whom, successor=None):
    return held(*knowing).revocation(KEYS[by], ID[whom], ID[successor or by])


def names(members):
    return "".join(sorted(NAMES[peer] for peer in members.devices))


def test_whoever_a_chain_of_admissions_reaches_belongs():
    members = held(*admissions("ab bc de ed"))
    assert names(members) == "abc"
    assert members.admission_chain(ID["c"]) == admissions("aa ab bc")


def test_a_device_that_has_never_paired_admits_nobody():
    assert Roster(None, admissions("aa ab")).devices == {}


def test_a_second_founder_counts_for_nothing():
    theirs = admissions("dd de da")
    coup = Roster(ID["d"], theirs).revocation(KEYS["d"], ID["a"], ID["d"])
    members = held(*admissions("ab"), *theirs, coup)
    assert names(members) == "ab"
    assert members.heir(ID["d"]) is None
    assert members.removal_proof(ID["d"]) == []


def test_a_revoked_devices_known_invitees_stay_and_the_rest_go_with_theirs():
    known = admissions("ab bc")
    members = held(*known, revocation(known, "a", "b"), *admissions("bd de cf"))
    assert names(members) == "acf"
    assert [members.heir(ID[name]) for name in "bde"] == [ID["a"]] * 3


def test_an_unknown_invitee_can_be_admitted_again_but_a_revoked_key_cannot():
    known = admissions("ab ac")
    assert names(held(*known, revocation(known, "a", "b"), *admissions("bd cd cb"))) == "acd"


def test_the_account_outlives_its_founder():
    known = admissions("ab ac")
    assert names(held(*known, revocation(known, "b", "a"), *admissions("ad be"))) == "bce"


def test_two_devices_that_revoke_each_other_are_both_out_and_a_third_inherits():
    known = admissions("ab ac")
    members = held(*known, revocation(known, "b", "c"), revocation(known, "c", "b"))
    assert names(members) == "a"
    assert members.heir(ID["b"]) == members.heir(ID["c"]) == ID["a"]


def test_duties_pass_along_a_line_of_successors():
    known = admissions("ab ac ad")
    members = held(*known, revocation(known, "a", "b", successor="c"), revocation(known, "a", "c", successor="d"))
    assert [NAMES[members.heir(ID[name])] for name in "abcd"] == list("addd")


def test_a_recovery_key_admits_devices_but_is_not_one():
    members = held(*admissions("ab", "recovery"), *admissions("bc"))
    assert (names(members), list(members.recovery_keys)) == ("ac", [ID["b"]])


@pytest.mark.parametrize("public_key", [bytes(32), b"\x03" + bytes(31), b"\xff" * 32, b"short"], ids=bytes.hex)
def test_a_key_that_nothing_can_be_sealed_to_is_refused(public_key):
    with pytest.raises(BadInput):
        roster.admission(KEYS["a"], public_key)
    with pytest.raises(BadInput):
        envelope.seal_to(public_key, b"secret")


name = st.sampled_from(sorted(KEYS))


@seeded(120)
@given(acts=st.lists(st.tuples(st.integers(0, 2), name, name, name, st.integers(0, 12)), max_size=12), data=st.data())
def test_any_history_gives_one_roster_in_any_order_and_each_removal_can_be_proved(acts, data):
    statements, revoked = admissions("ab bc"), set()
    for act, by, whom, successor, seen in acts:
        if act:
            statements += admissions(by + whom)
        elif {ID[by], ID[whom]} <= held(*statements[:seen]).devices.keys():
            statements.append(revocation(statements[:seen], by, whom, successor))
            revoked.add(whom)
    members, shuffled = held(*statements), held(*data.draw(st.permutations(statements * 2)))

    assert list(members.devices) == list(shuffled.devices)
    assert revoked.isdisjoint(names(members))
    for peer in NAMES:
        assert members.heir(peer) == shuffled.heir(peer)
        if peer in members.devices:
            assert peer in Roster(ID["a"], members.admission_chain(peer)).devices
        elif proof := members.removal_proof(peer):
            assert members.heir(peer) in (members.devices or [None])
            assert peer not in Roster(ID["a"], [*members.admission_chain(peer), *proof]).devices
