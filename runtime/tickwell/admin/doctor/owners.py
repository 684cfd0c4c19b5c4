"""Checks every space for live triggers whose owner is away, unknown or an empty group."""

from collections import Counter
from collections.abc import Iterator

from tickwell.admin.doctor.checks import Check, failed, ok, warning
from tickwell.records import datasets, fleet
from tickwell.records.triggers.definition import plain_owner
from tickwell.records.triggers.owner_warnings import OwnerWarnings
from tickwell_spaces import values
from tickwell_spaces.errors import excerpt
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.sync.presence import Presence

_LINES_MAX = 10
_PIN = "`tickwell pin ID DEVICE`"


def examine(snapshot: Snapshot, presence: Presence) -> list[Check]:
    known, owner_warnings = fleet.load(snapshot), OwnerWarnings(snapshot, presence)
    if presence.me not in known.members:
        return []  # `peers.removed` says all that there is to say.
    live, troubled = 0, Counter[tuple[bool, str, str, str]]()
    for owner, failover, count in _live(snapshot):
        live += count
        if notice := owner_warnings.notice(owner, failover):
            troubled[not known.candidates("", owner, list(failover)), owner, *notice] += count
    worst_first = sorted(troubled.items(), key=lambda each: (not each[0][0], -each[1], each[0]))
    checks = []
    for (never_fires, owner, code, reason), count in worst_first[:_LINES_MAX]:
        message = f"{_triggers(count)} on {known.names.get(owner) or excerpt(owner)}: {reason}"
        remedy = "Mend" if presence.fault(owner) else "Start"
        advice = f"{remedy} that device, or use {_PIN}." if code == "trigger.owner_away" else f"Use {_PIN} on each."
        checks.append((failed if never_fires else warning)("owners", message, advice))
    if rest := sum(count for _, count in worst_first[_LINES_MAX:]):
        checks.append(
            warning("owners", f"The same goes for {_triggers(rest)} on other owners.", "See `tickwell list`.")
        )
    return checks or [ok("owners", f"{_triggers(live)}, and none waits for its owner.")]


def _live(snapshot: Snapshot) -> Iterator[tuple[str, tuple[str, ...], int]]:
    """Yields each owner and failover list, with its number of live triggers.

    One of the wrong type is left out, since it shows as `invalid_spec` instead.
    """
    statement = """SELECT json_extract(doc, '$.owner', '$.failover') AS terms, count(*) FROM records
                   WHERE dataset IN (SELECT dataset FROM datasets WHERE name = ?)
                   AND deleted IS NULL AND json_type(doc, '$.enabled') = 'true' GROUP BY terms"""
    for terms, count in snapshot.sql.execute(statement, (datasets.TRIGGERS,)):
        match values.load(terms):
            case [str(owner), list() | None as failover]:
                yield plain_owner(owner), tuple(plain_owner(str(peer)) for peer in failover or ()), count


def _triggers(count: int) -> str:
    return f"{count:,} live trigger{'s' * (count != 1)}"
