"""Commands for keeping triggers healthy: why, run now, marks on failures, the audit log and settings."""

import getpass
import re
from typing import Annotated, Any

import typer

from tickwell.cli import options, output, rules
from tickwell.cli.client import Client
from tickwell.cli.wording import WRITERS
from tickwell.times import zones
from tickwell_spaces.errors import BadInput, excerpt

commands = typer.Typer()

Note = Annotated[str, typer.Option(metavar="TEXT", help="For whoever looks next.")]
By = Annotated[str | None, typer.Option(metavar="NAME", help="Default: your login.")]


@commands.command()
def why(
    trigger_id: options.TriggerId,
    tz: options.Zone = None,
    space: options.Space = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Say why a trigger did or did not fire."""
    reply = Client(home, space).in_space("triggers/why", {"id": trigger_id, "tz": tz or zones.local_name()})
    output.done(reply, reply["why"], as_json)


@commands.command()
def run_now(
    trigger_id: options.TriggerId,
    value: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="For a manual trigger's {{ NAME }}. May be repeated.")
    ] = None,
    values: Annotated[str | None, typer.Option(metavar="JSON", help="Values that are not text.")] = None,
    event: Annotated[
        list[str] | None, typer.Option(metavar="FIELD=VALUE", help="For a made-up event. May be repeated.")
    ] = None,
    space: options.Space = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Ask a trigger's owner for one run, paused or not. Its schedule is left as it is."""
    client, payload = Client(home, space), options.named_values("--event", event)
    payload = (rules.place_of(client.trigger(trigger_id)) | (payload or {})) or None
    body = {"id": trigger_id, "values": options.named_values("--value", value, values), "event": payload}
    reply = client.in_space("triggers/run-now", body)
    output.done(reply, f"Asked for a run of {trigger_id}. `tickwell runs` will show it.", as_json)


@commands.command()
def claim(
    trigger_id: options.TriggerId,
    note: Note = "",
    by: By = None,
    space: options.Space = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Say that you are looking into a failing trigger. A claim lasts four hours."""
    output.done(_mark(Client(home, space), trigger_id, "claimed", note, by), f"Claimed {trigger_id}.", as_json)


@commands.command()
def resolve(
    trigger_id: options.TriggerId,
    note: Note = "",
    by: By = None,
    space: options.Space = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Mark a failing trigger as dealt with, saying how in --note."""
    reply = _mark(Client(home, space), trigger_id, "dealt_with", note, by)
    output.done(reply, f"Marked {trigger_id} as dealt with.", as_json)


@commands.command()
def release(
    trigger_id: options.TriggerId,
    by: By = None,
    space: options.Space = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Take back a claim, or a mark of dealt with."""
    output.done(_mark(Client(home, space), trigger_id, "released", "", by), f"Released {trigger_id}.", as_json)


@commands.command()
def audit(
    subject: Annotated[str | None, typer.Argument(metavar="[ID]", help="Only what names this.")] = None,
    limit: options.Count = 20,
    tz: options.Zone = None,
    space: options.Space = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """List changes of configuration, newest first."""
    client, wanted = Client(home, space), {"subjects": subject} if subject else {}
    entries = client.query("agent_audit", filter=wanted, sort=["-ts"], limit=limit)["records"]
    if as_json:
        output.dump({"entries": entries})
        return
    zone, names = options.zone(tz), {d["peerId"]: d["name"] for d in client.call("GET", "/v1/devices")["devices"]}
    rows = [(zones.spoken(int(e["ts"]), zone), e["action"], _who(e, names), _what(e)) for e in entries]
    output.table(("WHEN", "ACTION", "BY", "WHAT"), rows)


@commands.command()
def settings(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="The setting to change.")] = None,
    value: Annotated[str | None, typer.Argument(metavar="[VALUE]", help="Such as 90s, 30d, off or default.")] = None,
    space: options.Space = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Show this device's defaults and the space's retention, or change one."""
    client = Client(home, space)
    found = client.in_space("settings", None, "GET")
    keys = {re.sub(r"[A-Z]", lambda capital: "-" + capital[0].lower(), key.removesuffix("S")): key for key in found}
    if name is not None:
        if (name := name.strip().lower().replace("_", "-")) not in keys:
            raise BadInput("request.invalid", f"There is no setting {excerpt(name)}. They are: {', '.join(keys)}.")
        if value is not None:
            found = client.in_space("settings", {keys[name]: _setting(name, value, found[keys[name]])}, "PATCH")
        keys = {name: keys[name]}
    if as_json:
        output.dump(found)
    else:
        output.pairs((shown, _worded(found[key])) for shown, key in keys.items())


def _setting(name: str, text: str, current: float | bool) -> float | bool | None:
    if text.strip().lower() == "default":
        return None
    return options.switch(name, text) if isinstance(current, bool) else options.seconds(text)


def _worded(setting: float | bool) -> str:
    return ("on" if setting else "off") if isinstance(setting, bool) else zones.length(setting)


def _mark(client: Client, trigger_id: str, state: str, note: str, by: str | None) -> Any:
    return client.in_space(
        "triggers/mark", {"id": trigger_id, "state": state, "note": note, "by": by or getpass.getuser()}
    )


def _who(entry: dict[str, Any], names: dict[str, str]) -> str:
    by = entry["by"]
    who = WRITERS.get(by["kind"]) or f"a run of {by.get('trigger', 'a script')}"
    return output.one_line(f"{who} on {names.get(entry['device'], entry['device'][:8])}")


def _what(entry: dict[str, Any]) -> str:
    subjects = ", ".join(output.one_line(subject) for subject in entry["subjects"][:3])
    more = f" and {entry['count'] - 3:,} more" if entry["count"] > 3 else ""
    details = {} if entry["action"] == "trigger.create" else entry.get("details", {})
    return subjects + more + "".join(f"; {output.one_line(_detail(*pair), 120)}" for pair in details.items())


def _detail(name: str, value: object) -> str:
    if isinstance(value, list):
        return f"{name} {' → '.join(map(output.one_line, value))}"
    return name if value is None else f"{name} {output.one_line(value)}"
