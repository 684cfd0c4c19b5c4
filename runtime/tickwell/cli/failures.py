"""Commands for a trigger that fails: why, and who is dealing with it."""

import getpass
from typing import Any

import click

from tickwell.cli import options, output
from tickwell.cli.client import Client
from tickwell.times import zones

_note = click.option("--note", default="", help="For whoever looks next.")
_by = click.option("--by", metavar="NAME", help="Default: your login.")


@click.command()
@options.trigger_id
@options.tz
@options.as_json
@options.in_space
def why(client: Client, trigger_id: str, tz: str | None, as_json: bool) -> None:
    """Say why a trigger did or did not fire."""
    reply = client.in_space("triggers/why", {"id": trigger_id, "tz": tz or zones.local_name()})
    output.done(reply, reply["why"], as_json)


@click.command()
@options.trigger_id
@_note
@_by
@options.as_json
@options.in_space
def claim(client: Client, trigger_id: str, note: str, by: str | None, as_json: bool) -> None:
    """Say that you are looking into a failing trigger. A claim lasts four hours."""
    output.done(_mark(client, trigger_id, "claimed", note, by), f"Claimed {trigger_id}.", as_json)


@click.command()
@options.trigger_id
@_note
@_by
@options.as_json
@options.in_space
def resolve(client: Client, trigger_id: str, note: str, by: str | None, as_json: bool) -> None:
    """Mark a failing trigger as dealt with, saying how in --note."""
    reply = _mark(client, trigger_id, "dealt_with", note, by)
    output.done(reply, f"Marked {trigger_id} as dealt with.", as_json)


@click.command()
@options.trigger_id
@_by
@options.as_json
@options.in_space
def release(client: Client, trigger_id: str, by: str | None, as_json: bool) -> None:
    """Take back a claim, or a mark of dealt with."""
    output.done(_mark(client, trigger_id, "released", "", by), f"Released {trigger_id}.", as_json)


def _mark(client: Client, trigger_id: str, state: str, note: str, by: str | None) -> Any:
    return client.in_space(
        "triggers/mark", {"id": trigger_id, "state": state, "note": note, "by": by or getpass.getuser()}
    )
