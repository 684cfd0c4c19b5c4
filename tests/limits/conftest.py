import asyncio
import contextlib

import httpx
import pytest
import pytest_asyncio

from tests.features.http.conftest import Site
from tests.support.clock import FakeClock
from tests.support.forking import WORKERS
from tests.support.generating import is_long
from tests.support.rig import Rig
from tickwell import limits
from tickwell.api.app import create_app
from tickwell.device import DeviceOptions
from tickwell.effects.host import host_effect
from tickwell.home import Home
from tickwell.runs.effect import Input
from tickwell.sandbox import process
from tickwell_spaces.errors import Refusal

LOWERED = {
    "journal_bytes_max": limits.MIB,
    "secrets_max": 10,
    "console_sessions_max": 5,
    "mailboxes_max": 3,
    "calendar_repeats_max": 20,
    "calendar_entries_max": 20,
    "queued_runs_max": 2,
    "outside_calls_max": 2,
    "timeline_stages_max": 4,
}
"""Lower values for limits that are slow to reach. The long profile uses the real ones."""


@pytest.fixture
def limit(name, monkeypatch):
    if name in LOWERED and not is_long():
        monkeypatch.setattr(limits, name, LOWERED[name])
    monkeypatch.setattr(limits, "calendar_event_cpu_seconds", 20)  # Or a slow machine would meet this one first.
    return getattr(limits, name)


class Size(Input):
    size: int = 2
    padding: str = ""


async def _answer(request, key):
    return "x" * (request.size - 2)


class WithoutSources(DeviceOptions):
    def sources(self):
        """Returns none, so a mailbox or a calendar is only stored."""
        return ()


class ApiRig(Rig):
    """A device with its API and a web server. Its methods raise a Refusal for an error reply or a failed run."""

    async def call(self, path, body=None, method="POST", **raw):
        path = path if path.startswith("/") else f"/v1/spaces/{self.space}/{path}"
        reply = await self.http.request(method, path, json=body, **raw)
        if reply.is_error:
            assert reply.status_code < 500, reply.text
            raise Refusal(reply.json()["error"]["code"], reply.json()["error"]["message"])
        return reply.json() if reply.content else None

    async def in_notes(self, path, **body):
        reply = await self.call(path, {"objectId": self.anchor, "dataset": "notes"} | body)
        for rejection in reply.get("rejections", ()):
            raise Refusal(rejection["code"], rejection["reason"])
        return reply

    async def script(self, source, **options):
        grants, names = ["effect:test.answer", self.site.grant], {"url": self.site.url}
        source = f'space, anchor = "{self.space}", "{self.anchor}"\n{source}'
        outcome = await self.call("/v1/run", {"source": source, "globals": names, "grants": grants} | options)
        if outcome["error"]:
            raise Refusal(outcome["status"], outcome["error"])
        return outcome


@contextlib.asynccontextmanager
async def open_api_rig(folder, options=None):
    rig = await ApiRig(Home(folder / "home"), FakeClock(), options).start()
    rig.site, token = await Site().start(), {"Authorization": f"Bearer {rig.device.token}"}
    transport = httpx.ASGITransport(create_app(rig.device))
    async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1", headers=token) as rig.http:
        yield rig
    rig.site.server.close()
    await rig.stop()


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared_device(tmp_path_factory):
    """Yields one device for a whole file. It runs no sources."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(process, "spawn", WORKERS.start_async)
        options = WithoutSources(host_effects=[host_effect("test.answer", Size, _answer, mutates=False)])
        async with open_api_rig(tmp_path_factory.mktemp("limits"), options) as rig:
            yield rig


@pytest.fixture
async def device(tmp_path):
    """Yields a device for one test, with its sources."""
    async with open_api_rig(tmp_path) as rig:
        yield rig


@pytest.fixture
def skip_time(monkeypatch):
    """Returns a function that moves the event loop's own clock forward, for timeouts that use real time."""

    def skip(seconds):
        loop = asyncio.get_running_loop()
        monkeypatch.setattr(loop, "time", lambda before=loop.time: before() + seconds)

    return skip
