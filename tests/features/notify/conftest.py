import pytest

from tests.support import push


@pytest.fixture
def service(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with push.running() as server:
        yield server
