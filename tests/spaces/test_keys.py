"""Fixed vectors. If one changes, existing homes stop opening or devices stop agreeing."""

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
