"""Fixed vectors. If one changes, devices stop agreeing."""

from tickwell_spaces import catalog, ids


def test_ids_derive_as_they_always_have():
    assert ids.derive("é", 1, 2.5) == "d4f958c79f4d8c44816b3ff6"
    assert ids.dated(1_800_000_000.9, "é", 1, 2.5) == "6b49d200d4f958c79f4d8c44816b3ff6"
    assert catalog.child_id("space", "bao/v1", "bao/triggers/v1") == "c570b2cad5bcd5ddaaf239f2"


def test_parts_do_not_run_together():
    assert len({ids.derive("ab", "1"), ids.derive("a", "b1"), ids.derive("ab1"), ids.derive("ab", 1)}) == 4


def test_fresh_ids_are_128_bits_and_differ():
    fresh = {ids.fresh() for _ in range(100)}
    assert len(fresh) == 100
    assert {len(bytes.fromhex(id_)) for id_ in fresh} == {16}
