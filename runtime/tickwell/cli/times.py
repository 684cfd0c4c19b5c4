"""Commands that preview times. They need no device."""

import time
from collections.abc import Sequence
from datetime import datetime, tzinfo
from pathlib import Path

import click

from tickwell.cli import options, output, typed
from tickwell.times import zones
from tickwell_spaces.errors import BadInput, excerpt

_PREVIEW_MAX = 1_000


@click.command()
@click.argument("text", nargs=-1, required=True, metavar="WHEN...", help='Such as "tomorrow 9am".')
@options.tz
@click.option("--now", metavar="ISO", help="Pretend that it is this time.")
@options.as_json
@options.home
def when(text: Sequence[str], tz: str | None, now: str | None, as_json: bool, home: Path | None) -> None:
    """Show the time that a phrase means."""
    from tickwell.times import phrases

    zone = typed.zone(tz)
    present = _parse_timestamp("--now", now, zone)
    at = phrases.resolve(" ".join(text), zone, present)
    output.done({"at": at}, zones.spoken(at, zone, present), as_json)


@click.command("next")
@click.argument(
    "text", nargs=-1, required=True, metavar="SCHEDULE...", help='Such as "every weekday at 7:30", "0 9 * * *" or 15m.'
)
@options.tz
@click.option("--after", metavar="ISO", help="Start from this time. Default: now.")
@options.limit(5, most=_PREVIEW_MAX)
@options.as_json
@options.home
def next_times(
    text: Sequence[str], tz: str | None, after: str | None, limit: int, as_json: bool, home: Path | None
) -> None:
    """Show the next times of a schedule."""
    from tickwell.times import cron, recurring

    name = tz or zones.local_name()
    spec, zone = recurring.schedule(" ".join(text), name), zones.zone(name)
    start = _parse_timestamp("--after", after, zone)
    if "cron" in spec:
        zone = zones.zone(spec["tz"])
        for warning in cron.parse(spec["cron"], spec["tz"]).warnings:
            output.warn(warning)
    fires = recurring.upcoming(spec, start if after else int(start), limit)
    if as_json:
        output.dump({"next": [datetime.fromtimestamp(at, zone).isoformat() for at in fires]})
    else:
        for at in fires:
            output.say(zones.spoken(at, zone, start))
    if len(fires) < limit:
        output.warn("There are no more before the calendar ends, in 9999.")


def _parse_timestamp(flag: str, text: str | None, zone: tzinfo) -> float:
    if text is None:
        return time.time()
    try:
        moment = datetime.fromisoformat(text.strip().upper())
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
    except ValueError:
        raise BadInput(
            "time.unclear", f"{flag} takes a time like 2027-03-03T14:10:00-05:00, not {excerpt(text)}."
        ) from None
