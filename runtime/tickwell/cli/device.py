"""Commands for the device itself."""

import shlex
from typing import TYPE_CHECKING, Annotated

import typer

from tickwell.cli import options, output, relay
from tickwell.cli.client import Client
from tickwell.home import Home
from tickwell_spaces.errors import BadInput

if TYPE_CHECKING:
    from tickwell_spaces.sync.addresses import Address

commands = typer.Typer()

PORT = 7001
Port = Annotated[int, typer.Option(min=0, max=65535, help="The API's port on 127.0.0.1. 0 picks a free one.")]
SyncListen = Annotated[
    str | None,
    typer.Option(metavar="HOST:PORT", help="Listen for other devices here. Default: 0.0.0.0:7002, once paired."),
]
SyncAdvertise = Annotated[
    list[str] | None, typer.Option(metavar="HOST:PORT", help="Where others can reach this device. May be repeated.")
]
Metrics = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Serve Prometheus metrics here.")]
JsonLogs = Annotated[bool, typer.Option("--json-logs", help="Log one JSON object a line.")]
RequireToken = Annotated[bool, typer.Option("--require-token", help="Need the token for records too.")]


def sync_addresses(listen: str | None, advertise: list[str] | None) -> tuple["Address | None", list["Address"]]:
    from tickwell_spaces.sync.addresses import Address

    listening, advertised = Address.read(listen) if listen else None, [*map(Address.read, advertise or ())]
    for address in advertised:
        if address.is_wildcard or not address.port:
            raise BadInput("address.invalid", f"No device could dial {address}. Advertise a real host and port.")
    return listening, advertised


@commands.command()
def serve(
    port: Port = PORT,
    sync_listen: SyncListen = None,
    sync_advertise: SyncAdvertise = None,
    relay_urls: relay.Urls = None,
    relay_ca: relay.Ca = None,
    relay_credentials: relay.Credentials = None,
    require_token: RequireToken = False,
    metrics: Metrics = None,
    json_logs: JsonLogs = False,
    home: options.HomeDir = None,
) -> None:
    """Run the device. An empty home gets keys, a space and a chat."""
    listen, advertise = sync_addresses(sync_listen, sync_advertise)
    relayed = relay.settings(relay_urls, relay_ca, relay_credentials)
    from tickwell import keyfile
    from tickwell.api import server
    from tickwell.device import Parts

    if (folder := Home(home)).key_file.exists():
        folder.refuse_if_in_use()
        keyfile.unlock(folder)  # Before the server takes over signals, so that Ctrl-C can end a prompt.
    server.log_to_stderr(json_logs)
    server.serve(folder, port, require_token, Parts(listen, advertise, relay=relayed), sync_addresses(metrics, None)[0])


@commands.command("open")
def open_console(as_json: options.Json = False, home: options.HomeDir = None) -> None:
    """Open the console in a browser, signed in. The link works once."""
    import webbrowser

    reply = Client(home).call("POST", "/v1/console/links")
    output.done(reply, f"The console is at this link, which works once:\n{reply['url']}", as_json)
    if not as_json:
        webbrowser.open(reply["url"])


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
