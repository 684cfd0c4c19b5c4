"""Limits on a wait, against a server that never answers and work that has no time."""

import socket

import pytest

from tests.limits import refusal_probes
from tickwell import limits
from tickwell_spaces.errors import Refusal

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest.fixture
def silent():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.limit("mail_seconds")
async def test_a_silent_mail_server_is_given_up_on(shared_device, silent, monkeypatch):
    monkeypatch.setattr(limits, "mail_seconds", 0.2)
    reply = await shared_device.http.put("/v1/mailboxes/a@example.org", json={"host": silent, "password": "p"})
    assert (reply.status_code, reply.json()["error"]["code"]) == (503, "mail.unreachable")


@pytest.mark.limit("calendar_cpu_seconds")
async def test_a_calendar_that_has_used_up_its_time_leaves_the_rest_out(monkeypatch):
    monkeypatch.setattr(limits, "calendar_cpu_seconds", 0)
    with pytest.raises(Refusal, match="takes too long"):
        refusal_probes.agenda(refusal_probes.repeating(2))
