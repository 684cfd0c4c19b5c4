"""Commands for the device itself."""

import shlex
from typing import Annotated

import typer

from tickwell.cli import options, output
from tickwell.cli.client import Client
from tickwell.home import Home
from tickwell_spaces.errors import BadInput

commands = typer.Typer()


@commands.command()
def serve(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The API's port on 127.0.0.1. 0 picks a free one.")
    ] = 7001,
    sync_listen: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Listen for other devices here. Default: 0.0.0.0:7002, once paired."),
    ] = None,
    sync_advertise: Annotated[
        list[str] | None,
        typer.Option(metavar="HOST:PORT", help="Where others can reach this device. May be repeated."),
    ] = None,
    require_token: Annotated[bool, typer.Option("--require-token", help="Need the token for records too.")] = False,
    home: options.HomeDir = None,
) -> None:
    """Run the device. An empty home gets keys, a space and a chat."""
    from tickwell_spaces.sync.addresses import Address

    listen, advertise = Address.read(sync_listen) if sync_listen else None, [*map(Address.read, sync_advertise or ())]
    for address in advertise:
        if address.is_wildcard or not address.port:
            raise BadInput("address.invalid", f"No device could dial {address}. Advertise a real host and port.")
    from tickwell import keyfile
    from tickwell.api import server
    from tickwell.device import Parts

    if (folder := Home(home)).key_file.exists():
        folder.refuse_if_in_use()
        keyfile.unlock(folder)  # Before the server takes over signals, so that Ctrl-C can end a prompt.
    server.serve(folder, port, require_token, Parts(listen, advertise))


@commands.command()
def env(space: options.Space = None, as_json: options.Json = False, home: options.HomeDir = None) -> None:
    """Print shell exports for the running device. Use: eval "$(tickwell env)"."""
    client = Client(home, space)
    found = {"TICKWELL_URL": client.address.url, "TICKWELL_TOKEN": client.address.token}
    found |= {name.upper(): value for name, value in client.env.items()}
    if as_json:
        output.dump(found)
    else:
        output.say("\n".join(f"export {name}={shlex.quote(value)}" for name, value in found.items()))
