"""How a tool says what it did, would do, or found."""

from collections.abc import Iterable, Mapping
from typing import Any

from tickwell.operations.timing import Scheduled
from tickwell_spaces import values
from tickwell_spaces.errors import shortened

Result = dict[str, Any]

QUOTED_CHARS_MAX = 200
_TEXT_CHARS_MAX = 2_000


def done(action: str, warnings: Iterable[str] = (), changed: bool = True, **details: object) -> Result:
    status = "done" if changed else "unchanged"
    return {"status": status, "action": action, **details, **({"warnings": [*warnings]} if warnings else {})}


def timed(what: str, scheduled: Scheduled, changed: bool = True) -> Result:
    """Returns the result of a tool that set a time. `what` is a sentence that lacks only that time."""
    when = f"{scheduled.in_words}, next on " if scheduled.in_words else "on " * bool(scheduled.next)
    details = brief({"schedule": scheduled.in_words, "assumed": scheduled.assumed or None})
    action = f"{what} {when}{scheduled.local}."
    return done(action, scheduled.warnings, changed, id=scheduled.id, local=scheduled.local, at=scheduled.at, **details)


def quoted(text: object) -> str:
    """Cut short, so only for what an approval's terms give whole."""
    return f"“{shortened(' '.join(str(text).split()), QUOTED_CHARS_MAX)}”"


def brief(shown: Result) -> Result:
    """Without what is empty, and with what is long cut short."""

    def cut(value: Any) -> Any:
        text = value if isinstance(value, str) else values.dump(value)
        return value if len(text) <= _TEXT_CHARS_MAX else shortened(text, _TEXT_CHARS_MAX)

    return {name: cut(value) for name, value in shown.items() if value is not None}


def called(trigger_id: str, fields: Mapping[str, Any]) -> str:
    return f"{quoted(fields['name'])} ({trigger_id})" if fields.get("name") else quoted(trigger_id)


def with_grants(grants: Any) -> str:
    return f", with the grant{'s' * (len(grants) > 1)} {', '.join(map(str, grants))}" if grants else ""
