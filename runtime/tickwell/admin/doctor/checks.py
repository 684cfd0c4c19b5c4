"""The result of a check, and a report of several."""

from typing import Literal

from tickwell_spaces.models import Reply


class Check(Reply):
    name: str
    """The topic, then the check: `disk.space`. There may be one of a name for each peer or owner."""
    status: Literal["ok", "warning", "failed"]
    message: str
    advice: str | None = None
    """What to do. A refusal's own message already says so."""


class Report(Reply):
    checks: list[Check]


def ok(name: str, message: str) -> Check:
    return Check(name=name, status="ok", message=message)


def warning(name: str, message: str, advice: str | None = None) -> Check:
    return Check(name=name, status="warning", message=message, advice=advice)


def failed(name: str, message: str, advice: str | None = None) -> Check:
    return Check(name=name, status="failed", message=message, advice=advice)
