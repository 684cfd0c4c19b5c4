"""Commands that add a device to the account."""

import shlex
import time
from collections.abc import Sequence
from pathlib import Path

import click

from tickwell.cli import files, options, output, relay
from tickwell.cli.client import Client
from tickwell.home import Home
from tickwell.times import zones
from tickwell_spaces.errors import Refusal


@click.command()
@options.as_json
@options.on_device
def invite(client: Client, as_json: bool) -> None:
    """Give a string that lets one more device join. Whoever uses it gets everything."""
    reply = client.call("POST", "/v1/devices/invite")
    if as_json:
        output.dump(reply)
        return
    output.say(reply["invite"])
    expiry = zones.distance(reply["expiresAt"] - time.time() + 0.5)
    output.warn(f"Give that to `tickwell join` on the new device. It works once, and expires {expiry}.")


@click.command()
@click.argument(
    "text", nargs=-1, required=True, metavar="INVITE", help="What `tickwell invite` printed, or - for stdin."
)
@click.option("--name", help="What to call this device. Default: its host name.")
@click.option("--active", is_flag=True, help="Fire new triggers here, as a server should.")
@relay.relay_options
@options.as_json
@options.home
def join(
    text: Sequence[str],
    name: str | None,
    active: bool,
    relay_urls: Sequence[str],
    relay_ca: Path | None,
    relay_credentials: Path | None,
    as_json: bool,
    home: Path | None,
) -> None:
    """Pair an empty home with the device that gave the invite, and copy the account. Then run `serve`."""
    import uvloop

    from tickwell.admin import joining
    from tickwell.device import DeviceOptions
    from tickwell_spaces.sync.handshake import Invite
    from tickwell_spaces.sync.transport import LinkDown

    given = Invite.read(files.read_text("-", 10_000, "Give only the invite.") if text == ("-",) else "".join(text))

    def attempt(urls: Sequence[str]) -> joining.Joined:
        parts = DeviceOptions(relay=relay.settings(urls, relay_ca, relay_credentials))
        with output.progress("Copying records") as advance:
            return uvloop.run(joining.join(Home(home), given, name, active, advance, parts=parts))

    try:
        joined = attempt(relay_urls)
    except LinkDown:
        if relay_urls or not given.relay:
            raise
        joined = attempt(given.relay)
    if not joined.complete:
        message = f"Paired, but the copy broke off after {joined.records:,} records. `tickwell serve` will finish it."
        raise Refusal("join.incomplete", message)
    serve = shlex.join(["tickwell", "serve", *relay.flags(relay_urls or given.relay, relay_ca, relay_credentials)])
    told = f"Joined {joined.inviter_name} and copied {joined.records:,} records. Now run: {serve}"
    output.done({"peerId": joined.peer_id, "records": joined.records}, told, as_json)
