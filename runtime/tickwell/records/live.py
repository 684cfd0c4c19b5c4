"""The filter for triggers that may still fire, or are under way. Every list shows these first."""

from typing import Any

_UNDER_WAY = {"lastStatus": {"$in": ["running", "sleeping", "awaiting_human", "retrying"]}}

LIVE: dict[str, Any] = {
    "$or": [
        {"enabled": True},
        {"kind": {"$ne": "once"}, "finished": {"$ne": True}},
        {"kind": "once", "$or": [{"lastRunAt": {"$exists": False}}, _UNDER_WAY]},
    ]
}
SOONEST_FIRST = ["-enabled", "nextRunAt", "spec.at"]
