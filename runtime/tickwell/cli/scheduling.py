"""Commands that set triggers, or change when and where they fire."""

from collections.abc import Sequence
from typing import Any

import click

from tickwell.cli import options, output
from tickwell.cli.client import Client
from tickwell.times import zones


class _TwoPhrases(click.Command):
    allow_extra_args = True

    def invoke(self, ctx: click.Context) -> Any:
        if ctx.args:
            ctx.fail('Put quotes around the time, and around the text: tickwell remind "tomorrow 9am" "take the pill"')
        return super().invoke(ctx)


@click.command(cls=_TwoPhrases)
@click.argument("when", help='In quotes, such as "in 20 minutes" or "every weekday at 7:30".')
@click.argument("text", help="In quotes: what to say then.")
@options.on
@options.failover
@options.tz
@options.as_json
@options.in_space
def remind(
    client: Client, when: str, text: str, on: str | None, failover: Sequence[str], tz: str | None, as_json: bool
) -> None:
    """Set a reminder, and read its time back."""
    body = {"when": when, "text": text, "tz": tz or zones.local_name(), "on": on, "failover": failover or None}
    read_back(client.in_space("reminders", body), "Set {id} for {local}.", as_json)


@click.command()
@options.trigger_id
@click.argument("when", default="10m", help="A time, or a length of time from now.")
@options.tz
@options.as_json
@options.in_space
def snooze(client: Client, trigger_id: str, when: str, tz: str | None, as_json: bool) -> None:
    """Give a reminder a new time, whether it has fired or not. A recurring one comes once more."""
    body = {"id": trigger_id, "when": when, "tz": tz or zones.local_name()}
    reply = client.in_space("triggers/snooze", body)
    once_more = "It keeps its schedule, and comes once more as {id} on {local}."
    read_back(reply, "Moved {id} to {local}." if reply["id"] == trigger_id else once_more, as_json)


@click.command()
@options.trigger_id
@click.argument("on", metavar="DEVICE", help="A device, any:GROUP or all:GROUP.")
@options.failover
@options.as_json
@options.in_space
def pin(client: Client, trigger_id: str, on: str, failover: Sequence[str], as_json: bool) -> None:
    """Choose which device fires a trigger. Its failover list becomes the one given."""
    reply = client.in_space("triggers/pin", {"id": trigger_id, "on": on, "failover": failover})
    output.done(reply, f"Pinned {trigger_id} to {on}.", as_json)


@click.command()
@options.trigger_id
@options.as_json
@options.in_space
def pause(client: Client, trigger_id: str, as_json: bool) -> None:
    """Keep a trigger from firing. A run that is under way goes on."""
    output.done(client.in_space("triggers/pause", {"id": trigger_id}), f"Paused {trigger_id}.", as_json)


@click.command()
@options.trigger_id
@options.as_json
@options.in_space
def resume(client: Client, trigger_id: str, as_json: bool) -> None:
    """Switch a trigger on again, after a pause or after its failures switched it off."""
    output.done(client.in_space("triggers/resume", {"id": trigger_id}), f"Resumed {trigger_id}.", as_json)


def read_back(reply: dict[str, Any], wording: str, as_json: bool) -> None:
    later = reply["next"][1:]
    shown = {"id": reply["id"], "at": reply["at"]} | ({"next": reply["next"]} if later else {})
    text = "\n".join([wording.format_map(reply), *(f"Then {local}." for local in later)])
    output.done(shown | ({"warnings": reply["warnings"]} if reply["warnings"] else {}), text, as_json)
