"""Fixed vectors. If one changes, existing homes stop opening or devices stop agreeing."""

from tickwell_spaces import catalog, ids
from tickwell_spaces.keys import DeviceKey

KEY = DeviceKey(bytes(range(32)))


def test_keys_derive_as_they_always_have():
    assert KEY.database.hex() == "6bdcd1a0b91c77608851dc97a0773676f05b2680c744d6dc47f3227cb5b3f84b"
    assert bytes(KEY.signing.verify_key).hex() == "c07914012570a5dc105491582cfd3d7633e4574b3356bb02edf55f39be9afafa"
    assert KEY.peer_id == "dbd6df34fa1895b98eaa6bba87ee0191"


def test_each_purpose_and_each_device_has_its_own_key():
    devices = [KEY, DeviceKey.generate(), DeviceKey.generate()]
    assert len({key for device in devices for key in (device.secret, device.database, bytes(device.signing))}) == 9


def test_a_printed_key_shows_no_secret():
    assert repr(KEY) == "DeviceKey()"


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
