"""Commands that change when and where a trigger fires."""

from collections.abc import Sequence
from typing import Any

import click

from tickwell.cli import options, output, questions
from tickwell.cli.client import Client
from tickwell.times import zones


@click.command()
@click.argument("trigger_id", required=False, metavar="[ID]", help="Default: the open reminder that rang last.")
@options.tz
@options.as_json
@options.in_space
def done(client: Client, trigger_id: str | None, tz: str | None, as_json: bool) -> None:
    """Say that you have done what a reminder asked, which ends its nags. A repeat keeps its schedule."""
    reply = client.in_space("reminders/done", {"id": trigger_id, "early": True, "tz": tz or zones.local_name()})
    lead = f"Already done, on {reply['local']}" if reply["already"] else "Done"
    output.done(reply, f"{lead}: {output.one_line(reply['text'], 200)}", as_json)


@click.command()
@options.trigger_id
@click.argument("when", nargs=-1, help="A time, or a length of time from now. Default: 10m.")
@options.tz
@options.as_json
@options.in_space
def snooze(client: Client, trigger_id: str, when: Sequence[str], tz: str | None, as_json: bool) -> None:
    """Give a reminder a new time, whether it has fired or not. Of a recurring one, one occurrence moves."""
    reply = _with_time(client, "snooze", {"id": trigger_id}, " ".join(when or ["10m"]), tz, as_json)
    once_more = "It keeps its schedule. This occurrence comes as {id} on {local}."
    read_back(reply, "Moved {id} to {local}." if reply["id"] == trigger_id else once_more, as_json)


@click.command()
@options.trigger_id
@click.argument("when", nargs=-1, required=True, help='Such as "5pm", "friday", "an hour later" or a new schedule.')
@options.tz
@options.as_json
@options.in_space
def move(client: Client, trigger_id: str, when: Sequence[str], tz: str | None, as_json: bool) -> None:
    """Change when a trigger fires. What you leave out stays as it is."""
    reply = _with_time(client, "move", {"id": trigger_id}, " ".join(when), tz, as_json)
    read_back(reply, "Moved {id} to {local}.", as_json)


@click.command()
@options.trigger_id
@click.argument("when", nargs=-1, help='Such as "tomorrow" or "10 to 20 march". Default: the next occurrence.')
@click.option("--undo", is_flag=True, help="Take back all its skips.")
@options.tz
@options.as_json
@options.in_space
def skip(client: Client, trigger_id: str, when: Sequence[str], undo: bool, tz: str | None, as_json: bool) -> None:
    """Pass over a recurring trigger's next occurrence, or those on some days."""
    if undo and when:
        raise click.UsageError("--undo takes back all the skips, so it takes no days.")
    reply = _with_time(client, "skip", {"id": trigger_id, "undo": undo}, " ".join(when), tz, as_json)
    done = f"Skipping {reply['skipped']}." if reply["skipped"] else f"{trigger_id} skips nothing."
    then = f"Next on {reply['next'][0]}." if reply["next"] else "It has no time left."
    output.done(reply, "\n".join([f"{done} {then}", *reply["assumed"]]), as_json)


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
@click.option("--until", metavar="WHEN", help="Resume by itself then. A day means the start of that day.")
@options.tz
@options.as_json
@options.in_space
def pause(client: Client, trigger_id: str, until: str | None, tz: str | None, as_json: bool) -> None:
    """Keep a trigger from firing. A run that is under way goes on."""
    if until is None:
        output.done(client.in_space("triggers/pause", {"id": trigger_id}), f"Paused {trigger_id}.", as_json)
        return
    reply = _with_time(client, "pause", {"id": trigger_id}, until or " ", tz, as_json, field="until")
    output.done(reply, f"Paused {trigger_id} until {reply['until']}.", as_json)


@click.command()
@options.trigger_id
@options.as_json
@options.in_space
def resume(client: Client, trigger_id: str, as_json: bool) -> None:
    """Switch a trigger on again, after a pause or after its failures switched it off."""
    output.done(client.in_space("triggers/resume", {"id": trigger_id}), f"Resumed {trigger_id}.", as_json)


def read_back(reply: dict[str, Any], wording: str, as_json: bool) -> None:
    output.done(in_brief(reply), said_back(reply, wording), as_json)


def in_brief(reply: dict[str, Any]) -> dict[str, Any]:
    """Returns what `--json` prints of a trigger that was set."""
    shown = {"id": reply["id"], "at": reply["at"]} | ({"next": reply["next"]} if reply["next"][1:] else {})
    return shown | {name: reply[name] for name in ("inWords", "assumed", "warnings") if reply.get(name)}


def said_back(reply: dict[str, Any], wording: str) -> str:
    """Returns the lines that tell a person what was set: its times, its schedule in words, and what was assumed."""
    lines = [wording.format_map(reply), *(f"Then {local}." for local in reply["next"][1:])]
    lines += [f"It repeats {reply['inWords']}."] if reply.get("inWords") else []
    return "\n".join([*lines, *reply["assumed"]])


def _with_time(
    client: Client, verb: str, body: dict[str, Any], when: str, tz: str | None, as_json: bool, field: str = "when"
) -> Any:
    """Calls an operation that takes a phrase, and asks the person if that is in doubt."""
    body = body | {"tz": tz or zones.local_name()}
    return questions.answered(
        lambda said: client.in_space(f"triggers/{verb}", body | {field: said or None}), when, as_json
    )
