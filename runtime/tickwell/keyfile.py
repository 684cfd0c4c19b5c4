"""The device key at rest: a small JSON file that only its owner can read."""

import json

from tickwell.home import Home, write_private
from tickwell_spaces.errors import Refusal
from tickwell_spaces.keys import SECRET_BYTES, DeviceKey


def load_or_create(home: Home) -> DeviceKey:
    if home.key_file.exists():
        return _load(home)
    if home.database.exists():
        message = f"{home.key_file} is missing, and {home.database.name} opens with no other key. Put the file back."
        raise Refusal("key.missing", message)
    create(home, key := DeviceKey.generate())
    return key


def create(home: Home, key: DeviceKey) -> None:
    write_private(home.key_file, json.dumps({"protection": "none", "secret": key.secret.hex()}))


def _load(home: Home) -> DeviceKey:
    try:
        secret = bytes.fromhex(json.loads(home.key_file.read_bytes())["secret"])
    except (ValueError, KeyError, TypeError):
        secret = b""
    if len(secret) != SECRET_BYTES:
        raise Refusal("key.damaged", f"{home.key_file} is not a device key. Put the right file back.")
    return DeviceKey(secret)
