import asyncio
import gc
import subprocess
import sys

import pytest

from tickwell.api import resting

ON_FIRST_USE = """anthropic apprise croniter cryptography html_text httpx icalendar imapclient jeepney lxml mcp
    msal nats openai prometheus_client re2 recurring_ical_events rich starlark webencodings"""


def test_a_device_loads_no_library_that_it_has_no_use_for(tmp_path):
    program = """if True:
        import asyncio, sys
        import tickwell.api.server, tickwell.cli.main, tickwell.admin.joining
        from tickwell.device import open_device
        from tickwell.home import Home

        async def main():
            async with open_device(Home(sys.argv[1])) as device:
                await device.store.write(lambda tx: None)
                print(*sys.modules)

        asyncio.run(main())"""
    loaded = subprocess.check_output([sys.executable, "-c", program, tmp_path / "home"], text=True).split()
    assert "fastapi" in loaded
    assert not {*ON_FIRST_USE.split()} & {*loaded}


@pytest.fixture
async def collections(rig, monkeypatch):
    """The collector is the test process's own, so it is only watched."""
    asked = []
    monkeypatch.setattr(gc, "collect", lambda: asked.append(rig.clock.now()))
    monkeypatch.setattr(gc, "freeze", lambda: None)
    await rig.settle()
    task = asyncio.create_task(resting.serve(rig.device))
    yield asked
    task.cancel()


async def test_it_rests_after_each_spell_of_work_and_reminders_go_on(rig, collections):
    for spell in (1, 2):
        await rig.upsert({f"r{spell}": rig.reminder(str(spell), after=0)})
        await rig.settle()
        rested = len(collections)
        await rig.clock.run_until(lambda rested=rested: len(collections) > rested)
    assert await rig.said() == ["1", "2"]
