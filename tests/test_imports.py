import subprocess
import sys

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
