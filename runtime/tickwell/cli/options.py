"""Options that many commands share."""

import json
from datetime import tzinfo
from pathlib import Path
from typing import Annotated

import typer

from tickwell.times import zones
from tickwell_spaces.errors import BadInput, excerpt

_SWITCH = dict.fromkeys(("on", "true", "yes"), True) | dict.fromkeys(("off", "false", "no"), False)

HomeDir = Annotated[
    Path | None,
    typer.Option("--home", metavar="DIR", help="The device's folder. Default: $TICKWELL_HOME, else the data folder."),
]
Space = Annotated[str | None, typer.Option("--space", metavar="ID", help="A space other than the first.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Zone = Annotated[str | None, typer.Option("--tz", metavar="ZONE", help="A time zone. Default: this machine's.")]
On = Annotated[
    str | None, typer.Option("--on", metavar="DEVICE", help="Who fires it: a device, any:GROUP or all:GROUP.")
]
Failover = Annotated[
    list[str] | None, typer.Option(metavar="DEVICE", help="Who steps in while the owner is away. May be repeated.")
]
TriggerId = Annotated[str, typer.Argument(metavar="ID", help="A trigger's id, as `tickwell list` shows it.")]
Count = Annotated[int, typer.Option("--limit", "-n", min=1, help="How many to show.")]


def zone(name: str | None) -> tzinfo:
    return zones.zone(name or zones.local_name())


def seconds(text: str) -> float:
    """A length of time. A bare number is seconds."""
    from tickwell.times import durations

    return durations.seconds(text + "s" * text.strip().isdigit())


def switch(name: str, text: str) -> bool:
    if (word := text.strip().lower()) not in _SWITCH:
        raise BadInput("request.invalid", f"{name} is on or off, not {excerpt(text)}.")
    return _SWITCH[word]


def json_value(flag: str, text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadInput("json.invalid", f"""{flag} takes JSON, such as '{{"n": 1}}': {error}.""") from None


def named_values(
    flag: str, pairs: list[str] | None, whole: str | None = None, whole_flag: str = ""
) -> dict[str, object] | None:
    """Each NAME=VALUE, whose value is text, beside those of a JSON object given, by default, as the flag's plural."""
    whole_flag = whole_flag or f"{flag}s"
    found = {} if whole is None else json_value(whole_flag, whole)
    if not isinstance(found, dict):
        raise BadInput("json.invalid", f"""{whole_flag} takes a JSON object, such as '{{"n": 1}}'.""")
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not (equals and (name := name.strip())):
            raise BadInput("request.invalid", f"{flag} takes NAME=VALUE, such as host=nas, not {excerpt(pair)}.")
        if name in found:
            raise BadInput("request.invalid", f"{excerpt(name)} is given two values. Give one.")
        found[name] = value
    return found or None
