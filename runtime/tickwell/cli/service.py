"""Commands that have the system keep a device running."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from tickwell.cli import device, options, output, relay
from tickwell.home import Home

commands = typer.Typer(no_args_is_help=True, help="Run the device as a systemd user unit or a launchd agent.")


@commands.command()
def install(
    only_print: Annotated[bool, typer.Option("--print", help="Print the file, and write nothing.")] = False,
    passphrase_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where the service reads the device key's passphrase.")
    ] = None,
    port: device.Port = device.PORT,
    sync_listen: device.SyncListen = None,
    sync_advertise: device.SyncAdvertise = None,
    relay_urls: relay.Urls = None,
    relay_ca: relay.Ca = None,
    relay_credentials: relay.Credentials = None,
    require_token: device.RequireToken = False,
    metrics: device.Metrics = None,
    json_logs: device.JsonLogs = False,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Write a service that runs `serve` with these options, and print the commands that start it."""
    from tickwell.service import installing

    listen, advertise = device.sync_addresses(sync_listen, sync_advertise)
    flags = [f"--port={port}", *(f"--sync-advertise={address}" for address in advertise)]
    flags += [f"--sync-listen={listen}"] * bool(listen) + ["--require-token"] * require_token
    flags += [f"--metrics={device.sync_addresses(metrics, None)[0]}"] * bool(metrics) + ["--json-logs"] * json_logs
    flags += relay.service_flags(relay_urls, relay_ca, relay_credentials)
    folder, passphrase_file = Home(home), passphrase_file and passphrase_file.expanduser().absolute()
    manager, warnings = installing.manager_for(folder), installing.key_warnings(folder, passphrase_file)
    plan = installing.serving(Path(sys.argv[0]).absolute(), folder, flags, passphrase_file)
    if not only_print:
        replaced = installing.install(manager, plan)
        done = "Replaced {}. To restart the service, run:" if replaced else "Wrote {}. To start the service, run:"
        _tell(done, manager.file, manager.starting(replaced), as_json)
    elif as_json:
        output.dump({"file": str(manager.file), "text": installing.text(manager, plan)})
    else:
        sys.stdout.buffer.write(installing.text(manager, plan).encode())  # The file's own bytes, whatever the locale.
    for warning in warnings:
        output.warn(warning)


@commands.command()
def uninstall(as_json: options.Json = False, home: options.HomeDir = None) -> None:
    """Remove the service's file, and print the commands that stop it. The home stays."""
    from tickwell.service import installing

    installing.uninstall(manager := installing.manager_for(Home(home)))
    _tell("Removed {}. To stop the service, run:", manager.file, manager.stopping(), as_json)


def _tell(done: str, file: Path, steps: list[str], as_json: bool) -> None:
    if as_json:
        output.dump({"file": str(file), "commands": steps})
    else:
        output.say("\n  ".join([done.format(file), *steps]))
