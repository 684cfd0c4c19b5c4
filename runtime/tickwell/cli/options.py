"""Options that many commands share."""

from datetime import tzinfo
from pathlib import Path
from typing import Annotated

import typer

from tickwell.times import zones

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
Count = Annotated[int, typer.Option("--limit", "-n", min=1, help="How many to show.")]


def zone(name: str | None) -> tzinfo:
    return zones.zone(name or zones.local_name())
