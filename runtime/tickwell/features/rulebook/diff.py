"""Finds which of a table's fields differ in meaning from a stored trigger's. Pure.

Another spelling of the same is no change, so an interval keeps its phase and a trigger its history.
"""

from typing import Any

from tickwell.features.commands.declarations import COMMAND
from tickwell.records.triggers import kinds
from tickwell.records.triggers.definition import default_autonomy, plain_owner
from tickwell.records.triggers.templates import as_text
from tickwell.times import schedules, zones
from tickwell_spaces import values
from tickwell_spaces.errors import BadInput


def changed(stored: dict[str, Any], wanted: dict[str, Any]) -> dict[str, Any]:
    """Returns the fields that must be written to make `stored` mean the same as `wanted`."""
    held = stored["limits"] if isinstance(stored.get("limits"), dict) else {}
    others = {name: value for name, value in held.items() if name != "timeoutS"}
    wanted = wanted | {"limits": others | wanted["limits"] or None}
    if not stored:
        return {name: value for name, value in wanted.items() if value is not None}
    differing = {name for name in wanted if not _same(name, stored, stored | wanted)}
    if differing & {"program", "spec"}:
        differing |= {"autonomy"} if wanted["autonomy"] != stored.get("autonomy") else set()  # Its default may move.
    if "spec" not in differing:
        differing.discard("tz")
    return {name: value for name, value in wanted.items() if name in differing}


def _same(name: str, old: dict[str, Any], new: dict[str, Any]) -> bool:
    if name != "spec":
        return values.same(_meaning(name, old), _meaning(name, new))
    try:
        return _when(old) == _when(new)
    except BadInput:
        return False


def _when(fields: dict[str, Any]) -> object:
    if isinstance(when := kinds.read(fields.get("kind"), fields.get("spec")), kinds.Cron):
        spec = fields["spec"]
        times = spec["cron"].lower().split() if spec.get("cron") else schedules.rule_of(spec)
        return times, zones.canonical(spec.get("tz") or "UTC"), when.follows
    return when


def _meaning(name: str, fields: dict[str, Any]) -> Any:
    value = fields.get(name)
    match name:
        case "enabled":
            return True if value is None else value
        case "autonomy":
            return value or default_autonomy(fields)
        case "categories" | "retry":
            return value
        case "args" if fields.get("program") == COMMAND and isinstance(value, dict):
            return value | {"args": value.get("args") or {}}
        case "kind" | "program" | "owner":
            return plain_owner(as_text(value))
        case "grants" if value and isinstance(value, list):
            return sorted({as_text(grant).strip().lower() for grant in value})
    return value if type(value) in (int, float) else value or None
