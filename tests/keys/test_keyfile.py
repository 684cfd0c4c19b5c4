"""The device key in a plain file, under a passphrase, and in a keyring."""

import io
import json
import signal
import sys
from pathlib import Path

import pytest

from tests.keys import private_keyring
from tests.support.served import tickwell
from tickwell.home import Home
from tickwell.keys import keyfile
from tickwell_spaces.errors import Refusal

WAYS = ["none", "passphrase", "keyring"]


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A home with a plain key. Passphrases set in this process cost next to nothing, and there is no terminal."""
    monkeypatch.setattr(keyfile, "_PASSES", 1)
    monkeypatch.setattr(keyfile, "_MEMORY_BYTES", 8192)
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    with (home := Home(tmp_path / "home")).locked():
        keyfile.load_or_create(home)
    return home


def refusal(call, *args):
    with pytest.raises(Refusal) as caught:
        call(*args)
    return caught.value


@pytest.mark.parametrize("before", WAYS)
@pytest.mark.parametrize("after", WAYS)
def test_the_key_moves_between_any_two_places_and_is_left_in_no_other(home, monkeypatch, before, after):
    monkeypatch.setenv("TICKWELL_PASSPHRASE", "one")
    monkeypatch.setenv("TICKWELL_NEW_PASSPHRASE", "one")
    key = keyfile.load_or_create(home)
    assert keyfile.protect(home, before) is keyfile.protect(home, after) is None
    assert (keyfile.load_or_create(home), keyfile.status(home).protection) == (key, after)
    assert (key.secret.hex() in home.key_file.read_text()) == (after == "none")
    assert len(private_keyring.entries()) == (after == "keyring")
    assert home.key_file.stat().st_mode & 0o777 == 0o600
    assert {path.name for path in home.path.iterdir()} == {"device.key", "lock"}


def test_a_passphrase_opens_however_its_accents_and_line_end_are_spelt(home, monkeypatch, tmp_path):
    key = keyfile.load_or_create(home)
    monkeypatch.setenv("TICKWELL_PASSPHRASE", "caf\u00e9 ")
    keyfile.protect(home, "passphrase")
    monkeypatch.delenv("TICKWELL_PASSPHRASE")
    assert "$TICKWELL_PASSPHRASE_FILE" in refusal(keyfile.load_or_create, home).message

    monkeypatch.setenv("TICKWELL_PASSPHRASE_FILE", str(file := tmp_path / "passphrase"))
    assert "cannot be read" in refusal(keyfile.load_or_create, home).message
    for text, code in [("\n", "passphrase.empty"), ("caf\u00e9\n", "passphrase.wrong")]:
        file.write_bytes(text.encode())
        assert refusal(keyfile.load_or_create, home).code == code
    file.write_bytes("\ufeffcafe\u0301 \r\n".encode())
    assert keyfile.load_or_create(home) == key


def test_changing_a_passphrase_needs_the_old_one_and_a_new_one(home, monkeypatch):
    key = keyfile.load_or_create(home)
    monkeypatch.setenv("TICKWELL_PASSPHRASE", "old")
    keyfile.protect(home, "passphrase")
    assert "$TICKWELL_NEW_PASSPHRASE" in refusal(keyfile.protect, home, "passphrase").message
    monkeypatch.setenv("TICKWELL_NEW_PASSPHRASE", "new")
    keyfile.protect(home, "passphrase")
    assert refusal(keyfile.protect, home, "none").code == "passphrase.wrong"
    monkeypatch.setenv("TICKWELL_PASSPHRASE", "new")
    assert keyfile.load_or_create(home) == key


@pytest.mark.parametrize(
    ("backend", "cause"),
    [("fail.Keyring", "no keyring"), ("null.Keyring", "did not keep"), ("absent.Keyring", "failed"), (None, "install")],
)
def test_a_keyring_that_does_not_work_changes_nothing(home, monkeypatch, backend, cause):
    if backend:
        monkeypatch.setenv("PYTHON_KEYRING_BACKEND", f"keyring.backends.{backend}")
    else:
        monkeypatch.setitem(sys.modules, "keyring", None)
    before = home.key_file.read_bytes()
    assert cause in refusal(keyfile.protect, home, "keyring").message
    assert home.key_file.read_bytes() == before


@pytest.mark.parametrize("left", [None, "not hex", "00" * 32])
def test_a_keyring_entry_that_is_gone_or_altered_is_named(home, left):
    keyfile.protect(home, "keyring")
    [entry] = private_keyring.entries()
    entry.write_text(left) if left else entry.unlink()
    refused = refusal(keyfile.load_or_create, home)
    assert refused.code == "keyring.entry_gone" and keyfile.status(home).entry in refused.message


def test_an_old_entry_that_will_not_go_is_reported(home, monkeypatch):
    keyfile.protect(home, "keyring")
    entry = keyfile.status(home).entry
    monkeypatch.setattr(private_keyring.InFolder, "delete_password", lambda *_: 1 / 0)
    assert (keyfile.protect(home, "none"), keyfile.status(home).protection) == (entry, "none")


def test_a_damaged_or_missing_key_file_is_refused(home, monkeypatch):
    monkeypatch.setenv("TICKWELL_PASSPHRASE", "one")
    keyfile.protect(home, "passphrase")
    greedy = home.key_file.read_text().replace('"memoryBytes":8192', f'"memoryBytes":{2**40}')
    for text in ["", "[]", "{}", '{"protection": "none", "secret": "00"}', '{"protection": "tpm"}', greedy]:
        home.key_file.write_text(text)
        assert refusal(keyfile.load_or_create, home).code == "key.damaged"
    home.key_file.unlink()
    assert "no device yet" in refusal(keyfile.protect, home, "none").message
    home.database.touch()
    assert "Put the file back" in refusal(keyfile.load_or_create, home).message


def test_a_running_device_is_protected_and_starts_again_as_itself(served, monkeypatch):
    peer, passphrase = served.peer, {"TICKWELL_PASSPHRASE": "open sesame"}
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    assert served.cli("keys", "protect", "keyring")["protection"] == "keyring"
    assert served.run_cli("keys", "protect", "passphrase", env=passphrase).returncode == 0
    assert json.loads((served.home / "device.key").read_text())["kdf"]["memoryBytes"] == 256 << 20
    assert served.call("GET", "/v1/env")["peer"] == peer
    served.stop()
    refused = tickwell("serve", "--port", "0", home=served.home, stdin="")
    assert refused.returncode == 1 and "no terminal" in refused.stderr
    assert served.start(env=passphrase).peer == peer


def test_a_terminal_asks_for_a_new_passphrase_twice_and_shows_neither(home, terminal):
    asking = terminal("keys", "--home", home.path, "protect", "passphrase")
    for prompt, typed in [("New passphrase: ", "sesame"), ("again: ", "sesamy")]:
        asking.expect(prompt)
        asking.type(typed)
    asking.expect("differ")
    assert (asking.wait(), "sesam" in asking.screen, keyfile.status(home).protection) == (1, False, "none")


def test_serve_asks_on_a_terminal_and_can_be_interrupted_there(home, terminal, monkeypatch):
    monkeypatch.setenv("TICKWELL_NEW_PASSPHRASE", "sesame")
    keyfile.protect(home, "passphrase")
    serving = terminal("serve", "--port", "0", "--home", home.path)
    serving.expect("Passphrase: ")
    serving.process.send_signal(signal.SIGINT)
    assert serving.wait() != 0

    serving = terminal("serve", "--port", "0", "--home", home.path)
    serving.expect("Passphrase: ")
    serving.type("sesame")
    serving.expect("Serving")
