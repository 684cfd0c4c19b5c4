"""Commands for pairing and managing devices."""

import shlex
import sys
import time
from typing import Annotated, Any

import typer

from tickwell.cli import options, output, relay
from tickwell.cli.client import Client, segment
from tickwell.home import Home
from tickwell.times import zones
from tickwell_spaces.errors import Refusal

pairing, commands = typer.Typer(), typer.Typer()

Which = Annotated[str, typer.Argument(metavar="DEVICE", help="Its name, its id, or the start of its id.")]


@pairing.command()
def invite(as_json: options.Json = False, home: options.HomeDir = None) -> None:
    """Give a string that lets one more device join. Whoever uses it gets everything."""
    reply = Client(home).call("POST", "/v1/devices/invite")
    if as_json:
        output.dump(reply)
        return
    output.say(reply["invite"])
    expiry = zones.distance(reply["expiresAt"] - time.time() + 0.5)
    output.warn(f"Give that to `tickwell join` on the new device. It works once, and expires {expiry}.")


@pairing.command()
def join(
    text: Annotated[
        list[str], typer.Argument(metavar="INVITE", help="What `tickwell invite` printed, or - for stdin.")
    ],
    name: Annotated[str | None, typer.Option(help="What to call this device. Default: its host name.")] = None,
    active: Annotated[bool, typer.Option("--active", help="Fire new triggers here, as a server should.")] = False,
    relay_urls: relay.Urls = None,
    relay_ca: relay.Ca = None,
    relay_credentials: relay.Credentials = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Pair an empty home with the device that gave the invite, and copy the account. Then run `serve`."""
    import uvloop

    from tickwell import joining
    from tickwell.device import Parts
    from tickwell_spaces.sync.invites import Invite
    from tickwell_spaces.sync.transport import LinkDown

    given = Invite.read(sys.stdin.read(10_000) if text == ["-"] else "".join(text))

    def attempt(urls: list[str] | None) -> joining.Joined:
        parts = Parts(relay=relay.settings(urls, relay_ca, relay_credentials))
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
    if as_json:
        output.dump({"peerId": joined.peer_id, "records": joined.records})
    else:
        serve = shlex.join(["tickwell", "serve", *relay.flags(relay_urls or given.relay, relay_ca, relay_credentials)])
        output.say(f"Joined {joined.inviter_name} and copied {joined.records:,} records. Now run: {serve}")


@commands.callback(invoke_without_command=True)
def devices(context: typer.Context, as_json: options.Json = False, home: options.HomeDir = None) -> None:
    """List the account's devices, or manage them."""
    if command := context.invoked_subcommand:
        context.default_map = {command: context.params}  # These options mean the same before a subcommand.
        return
    listing = Client(home).call("GET", "/v1/devices")
    if as_json:
        output.dump(listing)
        return
    output.table(("ID", "NAME", "STATUS", "LAST SEEN", "LAG", "NOTES"), [_row(d, listing) for d in listing["devices"]])
    if listing["relay"]:
        output.say(relay.described(listing["relay"]))
    for key in listing["recoveryKeys"]:
        output.say(f"Recovery key {key[:8]} can restore a backup as a new device.")
    if listing["removed"]:
        output.warn("This device was removed from the account. To come back, join from an empty home.")


@commands.command()
def revoke(
    which: Which,
    successor: Annotated[
        str | None, typer.Option(metavar="DEVICE", help="Who takes its triggers and role. Default: this device.")
    ] = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Remove a device or a recovery key for good, and rotate the keys."""
    client = Client(home)
    names = {device["peerId"]: device["name"] for device in client.call("GET", "/v1/devices")["devices"]}
    reply = client.call("POST", f"/v1/devices/{segment(which)}/revoke", {"successor": successor})
    if as_json:
        output.dump(reply)
    elif (removed := reply["removed"]) in names:
        output.say(f"Revoked {names[removed]}. Its triggers pass to {names[reply['successor']]}.")
        output.say("It keeps what it already had, and gets nothing more from a device that has heard of this.")
    else:
        output.say(f"Revoked the recovery key {removed[:8]}. Its backups still open, but cannot rejoin the account.")


@commands.command()
def activate(
    which: Annotated[str | None, typer.Argument(metavar="[DEVICE]", help="Default: this one.")] = None,
    home: options.HomeDir = None,
) -> None:
    """Make a device the one that fires new triggers."""
    Client(home).call("POST", "/v1/devices/activate", {"app": "bao", "device": which})
    output.say(f"New triggers go to {which or 'this device'} while it is reachable. Existing ones keep their owners.")


@commands.command()
def rename(which: Which, name: Annotated[str, typer.Argument(metavar="NAME")], home: options.HomeDir = None) -> None:
    """Give a device another name."""
    Client(home).call("POST", f"/v1/devices/{segment(which)}/rename", {"name": name})


@commands.command()
def group(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    members: Annotated[list[str] | None, typer.Argument(metavar="DEVICE...")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Remove the group.")] = False,
    home: options.HomeDir = None,
) -> None:
    """Set a group's members. A trigger can then be on any:NAME or all:NAME."""
    if bool(members) == remove:
        raise Refusal("request.invalid", "Give the group's devices, or --remove.")
    Client(home).call("PUT", f"/v1/groups/{segment(name)}", {"members": members or []})


def _row(device: dict[str, Any], listing: dict[str, Any]) -> tuple[str, ...]:
    peer, seen_at, lag = device["peerId"], device["lastSeenAt"], device["lag"]
    status = "here" if peer == listing["self"] else "connected" if device["connected"] else "away"
    seen = "now" if device["connected"] else zones.distance(min(seen_at - time.time(), -1)) if seen_at else "never"
    notes = ["active"] * (peer == listing["active"]["bao"]) + [f"in {group}" for group in device["groups"]]
    behind = "-" if lag is None else output.counted(lag, "record") if lag else "none"
    return peer[:8], device["name"], status, seen, behind, ", ".join(filter(None, [*notes, device["problem"]]))
