"""The command that checks a device's health."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

import tickwell
from tickwell.cli import options, output
from tickwell.cli.client import Client
from tickwell.home import Home
from tickwell_spaces.errors import Refusal

if TYPE_CHECKING:
    from tickwell.admin.doctor.checks import Check


_ANSWER_S = 10
_CHECKS_TIMEOUT_S = 600  # The whole database is read.


@click.command()
@options.as_json
@options.home
def doctor(as_json: bool, home: Path | None) -> None:
    """Check keys, clock, disk, sandbox, scheduler, peers and owners. Exits 1 if a check failed."""
    from tickwell.admin.doctor import runner

    folder = Home(home)
    checks = runner.in_order(_of_device(folder) + runner.of_machine(folder))
    healthy = all(check.status != "failed" for check in checks)
    if as_json:
        output.dump({"ok": healthy, "checks": [check.model_dump() for check in checks]})
    else:
        width = max(len(check.name) for check in checks)
        for check in checks:
            text = " ".join(f"{check.message} {check.advice or ''}".splitlines()).rstrip()
            output.say(f"{check.status:<7}  {check.name:<{width}}  {text}")
    if not healthy:
        raise click.exceptions.Exit(1)


def _of_device(home: Home) -> list["Check"]:
    """Returns the running device's own checks or, if it gives none, why not and the checks of a stopped home."""
    from tickwell.admin.doctor import runner
    from tickwell.admin.doctor.checks import Report, failed, ok, warning

    restart = "Read its log, and restart it."
    try:
        client = Client(home.path, timeout_s=_ANSWER_S)
        version = client.call("GET", "/v1/health")["version"]
        report = Report.parse(Client(home.path, timeout_s=_CHECKS_TIMEOUT_S).call("POST", "/v1/doctor"))
    except Refusal as refusal:
        if refusal.code == "device.not_running":
            message = f"No device is running on {home.path}, so nothing fires, and peers and owners were not checked."
            down = failed("device", message, "Run `tickwell serve`, or `tickwell service install`.")
        elif refusal.code == "device.unreachable":
            down = failed("device", f"The device on {home.path} does not answer.", restart)
        else:
            down = failed("device", f"The device could not check itself. {refusal.message}", restart)
    except (OSError, ValueError) as error:
        message = f"Whether a device runs on {home.path} cannot be told ({error})."
        down = failed("device", message, "Check that this is a home, and that it is yours.")
    else:
        if version == tickwell.__version__:
            return [ok("device", f"tickwell {version} is running on {home.path}."), *report.checks]
        message = f"The device runs tickwell {version}, and this command is {tickwell.__version__}."
        return [warning("device", message, "Restart the device."), *report.checks]
    return [down, *runner.stopped(home, time.time())]
