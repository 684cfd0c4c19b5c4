"""Commands for the device itself."""

import re
import shlex
from typing import Annotated

import typer

from tickwell.cli import options, output
from tickwell.cli.client import Client
from tickwell.home import Home
from tickwell_spaces.errors import BadInput, excerpt

commands = typer.Typer()


@commands.command()
def serve(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The API's port on 127.0.0.1. 0 picks a free one.")
    ] = 7001,
    sync_listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Checked and reserved for sync. Nothing listens there.")
    ] = None,
    require_token: Annotated[bool, typer.Option("--require-token", help="Need the token for records too.")] = False,
    home: options.HomeDir = None,
) -> None:
    """Run the device. An empty home gets keys, a space and a chat."""
    if sync_listen and not ((found := re.fullmatch(r"\S+:([0-9]{1,5})", sync_listen)) and int(found[1]) < 65536):
        raise BadInput("address.invalid", f"--sync-listen takes HOST:PORT, not {excerpt(sync_listen)}.")
    from tickwell.api import server

    server.serve(Home(home), port, require_token)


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
