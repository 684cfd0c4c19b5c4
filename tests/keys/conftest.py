import os

import pytest

from tests.support.terminal import Terminal


@pytest.fixture(autouse=True)
def private_environment(monkeypatch, tmp_path):
    """No test, nor any process that it starts, can reach this machine's keyring or its owner's passphrase."""
    for name in [name for name in os.environ if name.startswith("TICKWELL_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "tests.keys.private_keyring.InFolder")
    monkeypatch.setenv("PRIVATE_KEYRING", str(tmp_path / "keyring"))
    monkeypatch.setattr("keyring.core._keyring_backend", None)


@pytest.fixture
def terminal():
    """Starts commands on a terminal of their own. They are killed when the test ends."""
    started = []

    def start(*args):
        started.append(Terminal(*args))
        return started[-1]

    yield start
    for each in started:
        each.close()
